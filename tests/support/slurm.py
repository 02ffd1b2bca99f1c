"""A Slurm cluster of this one machine, which listens only on its loopback."""

import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.farms import run

CONFIGURATION = """
ClusterName=quell
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
# A requeued task waits for its credential to expire, by default for two minutes.
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
# These need no control groups.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
# The node has room for one task of the recipe's default size, whatever this machine has.
SlurmdParameters=config_overrides
NodeName=worker NodeHostname={host} NodeAddr={address} CPUs=8 RealMemory=16384
PartitionName=render Nodes=worker Default=YES
"""


@dataclass(frozen=True)
class Cluster:
    folder: Path

    def run(self, *command, **keywords):
        return run(*command, SLURM_CONF=self.folder / "slurm.conf", **keywords)

    def tasks(self, *fields, states="all"):
        """The fields that `squeue --Format` gives for each task."""
        wanted = ",".join(f"{field}:|" for field in fields)
        said = self.run("squeue", "--noheader", "--array", "-t", states, "--Format", wanted)
        return sorted(tuple(line.split("|")[:-1]) for line in said.splitlines())

    def is_idle(self):
        return not self.run("squeue", "--noheader")

    def wait_for(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                logs = (path.read_text() for path in self.folder.glob("*.log"))
                pytest.fail("\n".join(["Slurm took too long.", *logs]))
            time.sleep(0.2)


@contextmanager
def cluster():
    """Start the daemons, and afterwards stop them and their tasks. Skips where they cannot run."""
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("needs Slurm, such as Debian's slurm-wlm")
    if os.geteuid():
        pytest.skip("slurmd needs root")
    # Slurm's daemons listen either everywhere or at the address of the machine's name.
    host = socket.gethostname()
    address = socket.gethostbyname(host)
    if not ipaddress.ip_address(address).is_loopback:
        pytest.skip("this machine's name does not resolve to its loopback")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="quell-slurm-")))
        folder.chmod(0o755)  # munged insists that everyone can reach its socket.
        key = folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        values = {"host": host.partition(".")[0], "address": address, "folder": folder}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(**values, ports=_ports(address)))
        slurm = Cluster(folder)

        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        munged = "munged", "--foreground", f"--socket={folder}/munge.socket", f"--origin={address}"
        stack.enter_context(_daemon(folder, *munged, *files))
        slurm.wait_for((folder / "munge.socket").exists, 20)
        stack.enter_context(_daemon(folder, "slurmctld", "-D"))
        stack.enter_context(_daemon(folder, "slurmd", "-D", "-N", "worker"))
        slurm.wait_for(lambda: slurm.run("sinfo", "--noheader", "-o", "%T").strip() == "idle", 30)
        try:
            yield slurm
        finally:  # Tasks would outlive slurmd.
            slurm.run("scancel", "--partition=render")
            slurm.wait_for(slurm.is_idle, 60)


def _ports(address):
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


@contextmanager
def _daemon(folder, *command):
    environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
    with (folder / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
