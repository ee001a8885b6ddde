"""One training job, from its configuration to its run folder."""

import logging
import math
import platform
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy

from earmask.data.assembly import Material, assemble
from earmask.data.mixing import mix
from earmask.errors import EarmaskError
from earmask.files import atomic_path
from earmask.inference import Estimator, checkpoint
from earmask.inference.precision import has_bfloat16
from earmask.training.callbacks import Budget, Keeper, Reporter, WholeFiles
from earmask.training.config import CONFIG_FILE, Config, as_yaml, seconds_of
from earmask.training.datamodule import Mixtures
from earmask.training.module import MaskLearner, fit_statistics

log = logging.getLogger("earmask")
_STATISTICS_S = 600  # of training mixtures, on which the features' statistics are measured


def train(config: Config, callbacks: Sequence[Callback] = (), quiet: bool = False) -> Path:
    """Run a job and return its folder. Every rank calls this; only the first writes."""
    run_dir = Path(config["run_dir"])
    trainer = _trainer(config, run_dir, callbacks, quiet)
    is_first = trainer.is_global_zero
    if is_first and not config["resume"] and run_dir.exists() and any(run_dir.iterdir()):
        raise EarmaskError(f"{run_dir}: is not empty; choose another run_dir, or resume= it")

    with _messages(is_first and not quiet) as start_log_file:
        material = assemble(config["data"], config["mixing"])
        mixtures = Mixtures(material, config)
        last = run_dir / checkpoint.LAST
        resumes = config["resume"] and last.is_file()
        estimator = checkpoint.load_estimator(last)[0] if resumes else _estimator(config, mixtures)
        learner = MaskLearner(estimator, _record(config, material, trainer))
        with _claimed(run_dir, config, material, is_first):
            start_log_file(run_dir / "train.log")
            for part, size in material.summary.items():
                log.info("%s: %d files, %.1f min", part, size["files"], size["minutes"])
            log.info("training on %s in %s", learner.record["device"], run_dir)
            trainer.fit(learner, mixtures, ckpt_path=last if resumes else None, weights_only=True)
            log.info("done; use it with: earmask enhance noisy.wav -o clean.wav --model %s", run_dir)
    return run_dir


def _estimator(config: Config, mixtures: Mixtures) -> Estimator:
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
            raise EarmaskError(f"{config['init']}: does not fit these features and network") from error
    elif estimator.features.state_dict():
        draws, _ = mixtures.train[0, range(math.ceil(_STATISTICS_S / config["data"]["clip_s"]))]
        fit_statistics(estimator, torch.add(*mix(draws)))
    return estimator


def _trainer(config: Config, run_dir: Path, callbacks: Sequence[Callback], quiet: bool) -> Trainer:
    options = dict(config["trainer"])
    steps_per_epoch = options.pop("steps_per_epoch")
    max_epochs, max_steps, patience_epochs = (
        options.pop(key) or math.inf for key in ("max_epochs", "max_steps", "patience_epochs")
    )
    max_steps = min(max_steps, max_epochs * steps_per_epoch)
    budget = Budget(max_steps, seconds_of(options.pop("max_time")), steps_per_epoch)
    keeper = Keeper(run_dir, options.pop("select_by"), patience_epochs * steps_per_epoch)
    if options["accelerator"] == "auto":  # never Apple's GPU, which has no float64
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if options["precision"] == "auto":
        on_gpu = options["accelerator"] != "cpu" and torch.cuda.is_available()
        is_native = has_bfloat16(torch.device("cuda" if on_gpu else "cpu"))
        options["precision"] = "bf16-mixed" if is_native else "32-true"
    if options["devices"] != 1 or options["num_nodes"] != 1:
        options["strategy"] = DDPStrategy(broadcast_buffers=False)
    # Each attempt at a job logs to a folder of its own, so that none overwrites another's.
    attempt = f"attempt_{len(list(run_dir.glob('logs/attempt_*'))) + 1}"
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    try:
        # To Lightning the job is one endless epoch: `Budget` ends it, and our epochs are steps.
        return Trainer(
            max_epochs=-1,
            val_check_interval=steps_per_epoch,
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            callbacks=[budget, *([] if quiet else [Reporter(budget)]), keeper, *callbacks],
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


@contextmanager
def _claimed(run_dir: Path, config: Config, material: Material, is_first: bool) -> Iterator[None]:
    """Hold the run folder against other jobs, and write down what is about to be done in it."""
    if not is_first:
        yield
        return
    run_dir.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run_dir / ".lock").acquire(blocking=False)
    except Timeout:
        raise EarmaskError(f"{run_dir}: another job is running in this folder") from None
    with lock:
        if not config["resume"] and (run_dir / CONFIG_FILE).exists():
            raise EarmaskError(f"{run_dir}: another job has just used this folder")
        for leftover in run_dir.glob(".earmask-*"):
            leftover.unlink()
        with atomic_path(run_dir / CONFIG_FILE) as partial:
            partial.write_text(as_yaml(config), encoding="utf-8")
        if material.looped_noise:
            (run_dir / "noise.wav").write_bytes(material.looped_noise.read_bytes())
        yield


@contextmanager
def _messages(is_shown: bool) -> Iterator[Any]:
    """Show the job's messages, and once there is a file, put all of them in it too."""
    lines: list[str] = []
    files: list[Path] = []

    class Copy(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            lines.append(f"{self.format(record)}\n")
            for path in files:
                with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                    file.writelines(lines)
                lines.clear()

    handlers = [logging.StreamHandler(), Copy()] if is_shown else [logging.NullHandler()]
    log.setLevel(logging.INFO)
    log.handlers += handlers
    try:
        with warnings.catch_warnings():
            # Lightning's advice on workers, resumed loaders and its own internals does not apply.
            warnings.filterwarnings("ignore", module="lightning")
            yield files.append
    finally:
        log.handlers = [handler for handler in log.handlers if handler not in handlers]
