"""Two machines, n1 and n2, and a head node: network namespaces on a bridge that leads nowhere else.

All their processes are in a PID namespace of their own, and end with it. Slurm needs root.
"""

import contextlib
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import time
from pathlib import Path

NODES = {"n1": "10.9.0.11", "n2": "10.9.0.12"}
HOSTS = {"localhost": "127.0.0.1", "head": "10.9.0.1", **NODES}

# Each node claims four processors, so that four tasks fit on one.
SLURM_CONF = """ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={state}/munge.socket
StateSaveLocation={state}
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/%n.pid
SlurmdSpoolDir={state}/%n
SlurmctldLogFile={state}/slurmctld.log
SlurmdLogFile={state}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
SlurmdTimeout=20
SchedulerParameters=sched_interval=2,bf_interval=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=n[1-2] CPUs=4
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=off
"""


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"no {what} within {seconds} s"
        time.sleep(0.1)
    return result


def children(process):
    return [int(id) for id in Path(f"/proc/{process}/task/{process}/children").read_text().split()]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / f"cluster{time.monotonic_ns()}"
        self.state.mkdir()
        hosts = "".join(f"{address} {name}\n" for name, address in HOSTS.items())
        (self.state / "hosts").write_text(hosts)
        self.variables = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "HOME": str(self.state),
            "OMP_NUM_THREADS": "1",
            "SLURM_CONF": str(self.state / "slurm.conf"),
        }
        spaces = ["--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        # As the first process, a shell reaps those whose parents have ended.
        idle = ["bash", "-c", "echo; while sleep 1; do :; done"]
        self.holder = subprocess.Popen(["unshare", *spaces, *idle], stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        (self.head,) = children(self.holder.pid)
        self.run(
            f"""hostname head && mount --bind {shlex.quote(str(self.state))}/hosts /etc/hosts &&
            mount -t tmpfs none /run && ip link set lo up && ip link add switch type bridge &&
            ip address add {HOSTS["head"]}/24 dev switch && ip link set switch up"""
        )
        for node, address in NODES.items():
            self.run(
                f"""ip netns add {node} &&
                ip link add {node} type veth peer name eth0 netns {node} &&
                ip link set {node} master switch up && ip -n {node} link set lo up &&
                ip -n {node} address add {address}/24 dev eth0 && ip -n {node} link set eth0 up"""
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.kill()
        self.holder.wait()

    def words(self, script, node=None):
        inside = ["nsenter", f"--target={self.head}", "--net", "--uts", "--mount", "--pid"]
        if node:
            inside += ["nsenter", f"--net=/run/netns/{node}", "unshare", "--uts"]
            script = f"hostname {node}; {script}"
        return [*inside, "bash", "-c", f"cd {shlex.quote(str(self.folder))} && {{ {script}\n}}"]

    def start(self, script, node=None, log=None, **streams):
        """Its output goes to the file `log` of the folder."""
        with (self.folder / log if log else Path(os.devnull)).open("a") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **streams}
            return subprocess.Popen(self.words(script, node), env=self.variables, **streams)

    def run(self, script, node=None, timeout=120):
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = self.start(script, node, **piped)
        output, _ = process.communicate(timeout=timeout)
        assert process.returncode == 0, f"{script}: status {process.returncode}\n{output}"
        return output

    def power_off(self, node):
        """The cable goes first, so that no peer is told."""
        self.run(f"ip link set {node} down")
        network = self.run(f"stat -c %i /run/netns/{node}").strip()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == f"net:[{network}]":
                    os.kill(int(process.name), signal.SIGKILL)

    def power_on(self, node):
        self.run(f"ip link set {node} up")

    def start_slurm(self):
        state = self.state
        (state / "slurm.conf").write_text(SLURM_CONF.format(state=state))
        (state / "munge.key").write_bytes(os.urandom(128))
        (state / "munge.key").chmod(0o600)
        files = ("key-file", "munge.key"), ("socket", "munge.socket"), ("pid-file", "munge.pid")
        flags = " ".join(f"--{flag}={state / name}" for flag, name in files)
        self.start(f"munged --foreground --force {flags} --seed-file={state}/munge.seed")
        wait_until((state / "munge.socket").exists, "munge")
        self.start("slurmctld -D")
        for node in NODES:
            self.start_slurmd(node)
        idle = "sinfo --noheader --partition low --states idle --format %D || true"
        wait_until(lambda: self.run(idle).strip() == "2", "idle Slurm nodes")

    def start_slurmd(self, node, flags=""):
        (self.state / node).mkdir(exist_ok=True)
        self.start(f"slurmd -D -N {node} {flags}", node)

    def type_into(self, shell, line, seconds=60):
        """What the terminal of an interactive shell shows, until the line has run or time is up."""
        screen, terminal = pty.openpty()
        self.start(f"setsid --ctty {shell}", stdin=terminal, stdout=terminal, stderr=terminal)
        shown = ""
        for text, awaited in ("", "# "), (f"{line}; echo status=$?.\n", r"status=\d+\."):
            os.write(screen, text.encode())
            deadline = time.monotonic() + seconds
            while not re.search(awaited, shown) and time.monotonic() < deadline:
                if select.select([screen], [], [], 0.1)[0]:
                    shown += os.read(screen, 1 << 16).decode(errors="replace")
        self.run("scancel --me")
        os.close(screen)
        os.close(terminal)
        return shown
