"""One training job, from its configuration to its run folder."""

import logging
import math
import platform
import shlex
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy

from earmask.data.assembly import Material, assemble
from earmask.data.mixing import draw_batch, mix
from earmask.errors import EarmaskError
from earmask.inference import Estimator, checkpoint
from earmask.inference.precision import has_bfloat16
from earmask.training.callbacks import Budget, Keeper, Reporter, WholeFiles
from earmask.training.checks import Config, seconds_of
from earmask.training.datamodule import Mixtures
from earmask.training.module import MaskLearner, fit_statistics
from earmask.training.run_folder import RunFolder, logging_to

log = logging.getLogger(__name__)
_STATISTICS_S = 600  # of training mixtures, on which the features' statistics are measured


def train(config: Config, callbacks: Sequence[Callback] = (), quiet: bool = False) -> Path:
    """Run a job and return its folder. Every rank calls this; only the first writes."""
    run_dir = Path(config["run_dir"])
    options = dict(config["trainer"])
    budget, keeper = _limits(options, run_dir)
    reporters = [] if quiet else [Reporter(budget)]
    trainer = _trainer(options, config, [budget, *reporters, keeper, *callbacks])
    with ExitStack() as cleanup:
        cleanup.enter_context(logging_to(logging.NullHandler()))  # the other ranks say nothing
        # Lightning's advice on workers, resumed loaders and its own internals does not apply.
        cleanup.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="lightning")
        folder = RunFolder(config, cleanup, quiet) if trainer.is_global_zero else None

        material = assemble(config["data"], config["mixing"])
        last = run_dir / checkpoint.LAST
        done = _steps_done(config, material) if config["resume"] else 0
        estimator = checkpoint.load_estimator(last)[0] if done else _estimator(config, material)
        learner = MaskLearner(estimator, _record(config, material, trainer))
        if folder:
            folder.claim(material.looped_noise)
        for line in material.description():
            log.info("%s", line)
        start = f", from step {done}" if done else ""
        log.info("training on %s in %s%s", learner.record["device"], run_dir, start)
        advice = f"continue with: earmask train resume={shlex.quote(str(run_dir))}"
        try:
            mixtures = Mixtures(material, config)
            trainer.fit(learner, mixtures, ckpt_path=last if done else None, weights_only=True)
        except SystemExit:  # how Lightning answers an interruption that cannot wait
            raise KeyboardInterrupt(f"stopped without a new checkpoint; {advice}") from None
        if budget.was_stopped and budget.progress < 1:
            log.info("saved step %d", trainer.global_step)
            raise KeyboardInterrupt(f"stopped; {advice}" if folder and not quiet else "")
        if not learner.scores:
            log.info("nothing to do: the budget counts all attempts, so raise it to go on")
        elif config["init"] and keeper.best_step == 0:
            log.info("done; no step beat %s, so the best is that model unchanged", config["init"])
        else:
            log.info(
                "done; the best was step %d; use it with --model %s", keeper.best_step, run_dir
            )
    return run_dir


def _steps_done(config: Config, material: Material) -> int:
    """The step from which a resumed job goes on. Refuses what would spoil its best."""
    best, last = (Path(config["run_dir"], name) for name in (checkpoint.BEST, checkpoint.LAST))
    advice = f"to go on from {best.name}, use init="
    if not last.is_file():
        # A job killed between its first two saves has lost only an epoch.
        steps = checkpoint.read(best)["earmask"]["record"]["steps"] if best.is_file() else 0
        if steps > config["trainer"]["steps_per_epoch"]:
            raise EarmaskError(f"{last}: is missing; {advice}")
        return 0
    try:
        record = checkpoint.read(last)["earmask"]["record"]
    except EarmaskError as error:
        raise EarmaskError(f"{error}; {advice}") from error
    for part in ("valid_speech", "valid_noise"):
        if record["corpus"][part] != material.summary[part]:
            raise EarmaskError(f"{last}: the job's {part} has changed since; start anew with init=")
    return record["steps"]


def _estimator(config: Config, material: Material) -> Estimator:
    """The same on every rank, as it depends only on the configuration."""
    torch.manual_seed(config["seed"])
    try:
        estimator = Estimator(config)
    except (TypeError, RuntimeError) as error:
        raise EarmaskError(f"the features and network settings build no model: {error}") from error
    if config["init"]:
        try:
            estimator.load_state_dict(checkpoint.load_estimator(config["init"])[0].state_dict())
        except RuntimeError as error:
            raise EarmaskError(
                f"{config['init']}: does not fit these features and network"
            ) from error
    elif estimator.features.state_dict():
        indices = range(math.ceil(_STATISTICS_S / config["data"]["clip_s"]))
        draws = draw_batch(material.train, config["seed"], 0, indices)
        fit_statistics(estimator, torch.add(*mix(draws)))
    return estimator


def _limits(options: dict[str, Any], run_dir: Path) -> tuple[Budget, Keeper]:
    """Take our own settings out of the trainer's."""
    steps_per_epoch = options.pop("steps_per_epoch")
    max_epochs, max_steps, patience_epochs = (
        options.pop(key) or math.inf for key in ("max_epochs", "max_steps", "patience_epochs")
    )
    max_steps = min(max_steps, max_epochs * steps_per_epoch)
    return (
        Budget(max_steps, seconds_of(options.pop("max_time")), steps_per_epoch),
        Keeper(run_dir, options.pop("select_by"), patience_epochs * steps_per_epoch),
    )


def _trainer(options: dict[str, Any], config: Config, callbacks: list[Callback]) -> Trainer:
    run_dir = Path(config["run_dir"])
    if options["accelerator"] == "auto":  # never Apple's GPU, which has no float64
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if options["precision"] == "auto":
        on_gpu = options["accelerator"] != "cpu" and torch.cuda.is_available()
        is_native = has_bfloat16(torch.device("cuda" if on_gpu else "cpu"))
        options["precision"] = "bf16-mixed" if is_native else "32-true"
    devices = options["devices"]
    if (len(devices) if isinstance(devices, list) else devices) != 1 or options["num_nodes"] != 1:
        options["strategy"] = DDPStrategy(broadcast_buffers=False)
    # Each attempt at a job logs to a folder of its own, so that none overwrites another's.
    attempt = f"attempt_{len(list(run_dir.glob('logs/attempt_*'))) + 1}"
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    try:
        # To Lightning the job is one endless epoch: `Budget` ends it, and our epochs are steps.
        return Trainer(
            max_epochs=-1,
            val_check_interval=config["trainer"]["steps_per_epoch"],
            check_val_every_n_epoch=None,
            # The starting model competes for best, so fine-tuning never ends on a worse one.
            num_sanity_val_steps=-1 if config["init"] else 0,
            callbacks=callbacks,
            logger=[
                CSVLogger(run_dir, "logs", attempt),
                TensorBoardLogger(run_dir, "logs", attempt, default_hp_metric=False),
            ],
            plugins=[WholeFiles()],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
            **options,
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise EarmaskError(f"trainer: {' '.join(str(error).split())}") from error


def _record(config: Config, material: Material, trainer: Trainer) -> dict[str, Any]:
    """How the model was made. Checkpoints are shared, so the paths stay in the run folder."""
    data = {key: value for key, value in config["data"].items() if not _is_path(value)}
    init = config["init"] and Path(config["init"]).name
    device = trainer.strategy.root_device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    return {
        "config": {**config, "data": data, "run_dir": None, "init": init},
        "corpus": material.summary,
        "device": f"{trainer.world_size} × {name}, {trainer.precision}",
        "torch": str(torch.__version__),
        "python": platform.python_version(),
    }


def _is_path(value: object) -> bool:
    return isinstance(value, str) and Path(value).is_absolute()
