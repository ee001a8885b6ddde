"""Jobs under Slurm: how their processes start, and how they come back after a requeue."""

import logging
import os
import signal
import subprocess

from earmask._core.errors import EarmaskError

log = logging.getLogger(__name__)


def job_id() -> str | None:
    """The name by which `scontrol` knows this batch job. An interactive session has none."""
    if os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive"):
        return None
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ.get('SLURM_ARRAY_TASK_ID')}"
    return os.environ.get("SLURM_JOB_ID")


def was_requeued() -> bool:
    return job_id() is not None and os.environ.get("SLURM_RESTART_COUNT", "0") != "0"


def requeue_signals() -> tuple[int, ...]:
    """What `#SBATCH --signal=USR1@120` sends before a job's time is up."""
    return (signal.SIGUSR1,) if job_id() else ()


def requeue() -> None:
    """Ask Slurm to run the job's script again."""
    try:
        subprocess.run(["scontrol", "requeue", str(job_id())], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning("the job could not be requeued: %s", error)


def slurm_starts_processes(devices: int, nodes: int) -> bool:
    """Whether Slurm has started a task for each device. With one task, we start the others."""
    is_batch = os.environ.get("SLURM_JOB_NAME") not in ("bash", "interactive")
    tasks = int(os.environ.get("SLURM_NTASKS", "0")) if is_batch else 0
    if tasks == 0 or tasks == nodes == 1:
        return False
    granted_nodes = int(os.environ.get("SLURM_NNODES", nodes))
    if (tasks, granted_nodes) != (devices * nodes, nodes):
        raise EarmaskError(
            f"Slurm runs {tasks} task(s) on {granted_nodes} node(s), but trainer.devices={devices} "
            f"and trainer.num_nodes={nodes} need {devices * nodes} on {nodes}; make "
            "--ntasks-per-node equal trainer.devices, and --nodes equal trainer.num_nodes"
        )
    return True
