"""The checks of several ranks: distributed.py [CHECK...]. scripts/distributed.sh runs this."""

from launchers import (
    slurm_mpirun,
    slurm_node_failure,
    slurm_preemption,
    slurm_shell,
    torchrun_restart,
)
from runs import run_checks
from sharding import paper, sharded, sharded_kills, sharded_plan

SLURM = [slurm_shell, slurm_mpirun, slurm_preemption, slurm_node_failure]
run_checks([sharded, sharded_kills, sharded_plan, paper, torchrun_restart, *SLURM])
