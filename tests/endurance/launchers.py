"""Real launchers on two machines. After any mishap, a run must end with the bytes of an unbroken
one."""

import filecmp
import os
import re
import shlex
import sys
import time

from cluster import NODES, Cluster, wait_until
from runs import TINY_DALLE
from survival import saved_step

STEPS = 400
FLAGS = f"--shard_weights --resume --eval_every 0 --save_every_n_steps 20 --max_steps {STEPS}"


def trainer(workspace, run, more=""):
    return shlex.join(workspace.words(f"{TINY_DALLE} {FLAGS} --output_dir {run} {more}"))


def wait_for_step(workspace, run, least, seconds=120):
    path = workspace.folder / run / "dalle.safetensors"
    wait_until(lambda: path.exists() and saved_step(path) >= least, f"step {least}", seconds)
    return saved_step(path)


def require_unbroken(workspace, run):
    workspace.run(f"{TINY_DALLE} {FLAGS} --output_dir unbroken --processes 2 --threads 1")
    files = [workspace.folder / name / "dalle.safetensors" for name in (run, "unbroken")]
    assert filecmp.cmp(*files, shallow=False)


def submit(cluster, name, flags, *lines):
    (cluster.folder / f"{name}.sh").write_text("\n".join(["#!/bin/bash", *lines, ""]))
    command = f"sbatch --parsable --nodes 2 --open-mode append --output {name}.log {flags}"
    return cluster.run(f"{command} {name}.sh").strip()


def restart_at_once(cluster, job):
    """Slurm would hold a requeued job back for two minutes."""
    state = f"squeue --noheader --job {job} --format %T"
    wait_until(lambda: cluster.run(state).strip() == "PENDING", "requeueing")
    cluster.run(f"scontrol update job {job} StartTime=now")


def restart_a_node(workspace, run, flags):
    """n2 loses power. n1's agent counts the failure, and n2's new one starts from 0."""
    python = f"PYTHONPATH={shlex.quote(os.environ['PYTHONPATH'])} {shlex.quote(sys.executable)}"
    # With a shared store, torchrun 2.11's c10d backend never tells a new agent where that is.
    agent = f"""TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1 {python} -m torch.distributed.run \
        --nnodes 2 --max-restarts 3 {flags} --no-python \
        sh -c 'echo "restarts: $TORCHELASTIC_RESTART_COUNT"; exec "$@"' sh \
        {trainer(workspace, run, "--rank_timeout 30")}"""
    logs = {node: workspace.folder / f"{run}_{node}.log" for node in NODES}
    with Cluster(workspace.folder) as cluster:
        agents = {node: cluster.start(agent, node, log.name) for node, log in logs.items()}
        step = wait_for_step(workspace, run, 40)
        cluster.power_off("n2")
        wait_until(lambda: "another rank has stalled" in logs["n1"].read_text(), "error")
        cluster.power_on("n2")
        agents["n2"] = cluster.start(agent, "n2", logs["n2"].name)
        statuses = [agent.wait(300) for agent in agents.values()]
    texts = [log.read_text() for log in logs.values()]
    counts = [re.findall(r"restarts: (\d+)", text)[-1] for text in texts]
    assert statuses == [0, 0] and counts[0] != counts[1], "\n".join(texts)
    assert "Waiting for rank 1" in texts[0]
    require_unbroken(workspace, run)
    return f"{run}: n2 lost after step {step}; the same bytes, with restart counts {counts}"


def torchrun_restart(workspace):
    static = "--master-addr n1 --node-rank $(($(hostname | tr -d n) - 1))"
    yield restart_a_node(workspace, "static", static)
    yield restart_a_node(workspace, "c10d", "--rdzv-backend c10d --rdzv-endpoint n1 --rdzv-id run")


def slurm_shell(workspace):
    """In `srun --pty`'s shell a trainer is alone, but as that command's four tasks it is not."""
    brief = "--max_steps 2"
    with Cluster(workspace.folder) as cluster:
        cluster.start_slurm()
        for index, (shell, before, flags, ranks) in enumerate(
            (
                ("srun --pty --ntasks 4 bash --norc", "", "", 1),
                ("srun --pty --ntasks 4 bash --norc", "", "--processes 1", 1),
                ("srun --pty --ntasks 4 bash --norc", "", "--processes 2", 2),
                ("srun --pty --ntasks 4 bash --norc", "srun --overlap --ntasks 3", "", 3),
                ("bash --norc", "srun --pty --ntasks 4", "", 4),
            )
        ):
            line = f"{before} {trainer(workspace, f'shell{index}', f'{brief} {flags}')}"
            shown = cluster.type_into(shell, line)
            found = re.search(r"Ranks: (\d+)", shown)
            assert "status=0." in shown and int(found[1] if found else 1) == ranks, shown
            yield f"{shell}, then {before} train_dalle {flags}: {ranks} ranks"


def slurm_mpirun(workspace):
    """With neither MASTER_ADDR nor MASTER_PORT, and with only the first."""
    with Cluster(workspace.folder) as cluster:
        cluster.start_slurm()
        for name, flags in ("mpirun", ""), ("mpirun_address", "-x MASTER_ADDR=n1"):
            command = trainer(workspace, name, "--rank_timeout 20")
            line = f"mpirun --allow-run-as-root --bind-to none {flags} {command}"
            submit(cluster, name, "--wait --ntasks 2", line)
            require_unbroken(workspace, name)
            yield f"mpirun {flags}: the same bytes as two ranks on one machine"


def slurm_preemption(workspace):
    """First the warning that --signal sends before the time limit, and then an urgent job."""
    with Cluster(workspace.folder) as cluster:
        cluster.start_slurm()
        job = submit(
            cluster,
            "preempted",
            "--ntasks 2 --exclusive --requeue",
            f"srun {trainer(workspace, 'preempted', '--save_every_n_steps 20')}",
            'if [ $? = 138 ]; then scontrol requeue "$SLURM_JOB_ID"; fi',
        )
        step = 0
        for mishap in f"scancel --signal USR1 {job}", "srun --partition urgent --nodes 2 true":
            wait_for_step(workspace, "preempted", step + 40)
            cluster.run(mishap)
            restart_at_once(cluster, job)
            step = wait_for_step(workspace, "preempted", 0)
        wait_for_step(workspace, "preempted", STEPS)
    log = (workspace.folder / "preempted.log").read_text()
    stops = re.findall(r"Stopped by a signal at step (\d+)", log)
    assert len(stops) == 2 and "DUE TO PREEMPTION" in log, log
    require_unbroken(workspace, "preempted")
    yield f"saved at steps {' and '.join(stops)}, requeued, and ended with the same bytes"


def slurm_node_failure(workspace):
    with Cluster(workspace.folder) as cluster:
        cluster.start_slurm()
        line = f"srun {trainer(workspace, 'failed')}"
        job = submit(cluster, "failed", "--ntasks 2 --requeue", line)
        step = wait_for_step(workspace, "failed", 40)
        cluster.power_off("n2")
        start = time.monotonic()
        state = "sinfo --noheader --partition low --nodes n2 --format %T"
        wait_until(lambda: "down" in cluster.run(state), "failed node")
        cluster.power_on("n2")
        cluster.start_slurmd("n2")
        restart_at_once(cluster, job)
        wait_for_step(workspace, "failed", STEPS, seconds=300)
        seconds = time.monotonic() - start
    require_unbroken(workspace, "failed")
    yield f"n2 lost after step {step}; requeued, and {seconds:.0f} s later the same bytes"
