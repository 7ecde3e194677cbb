"""Times us and each peer in turns on the same work, after checking that the results agree.

Exits with 1 if results disagree. A missed target is printed, and is no failure.
"""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "tests/peers"))
os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)

import torch  # noqa: E402
import works  # noqa: E402
from contenders import Contender, Process  # noqa: E402

TOLERANCES = {"fp32": 1e-4, "bf16": 5e-2}


class Limits:
    """The machine's matrix rate and memory bandwidth: the best that LibTorch reaches."""

    def __init__(self, device):
        self.gpu = device == "cuda"
        dtype, scale = (torch.bfloat16, 8) if self.gpu else (torch.float32, 1)
        self.products = [
            [torch.randn(shape, dtype=dtype, device=device) for shape in ((m, k), (k, n), (m, n))]
            for m, k, n in scale
            * torch.tensor([(2048, 2048, 2048), (2048, 512, 512), (1024, 512, 2048)])
        ]
        self.memory = torch.ones(2**28, device=device)

    def rate(self, amount, operation):
        """Over a fifth of a second."""
        operation()
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < 0.2:
            for _ in range(10 if self.gpu else 1):
                operation()
                calls += 1
            if self.gpu:
                torch.cuda.synchronize()
        return amount * calls / (time.perf_counter() - start)

    def measure(self, kind):
        if kind == "bytes":
            return self.rate(self.memory.nbytes, self.memory.sum)
        rates = []
        for a, b, c in self.products:
            ways = [partial(torch.mm, a, b, out=c)]
            if not self.gpu:  # oneDNN, which beats MKL on AMD's processors
                ways.append(partial(torch.nn.functional.linear, a.to_mkldnn(), b.T.to_mkldnn()))
            rates += [self.rate(2 * a.numel() * b.size(1), way) for way in ways]
        return max(rates)


def verdict(met, target):
    return f" (target {target}: {'met' if met else 'MISSED'})"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def report_limits(ours, work, limits):
    for kind, name, unit in [
        ("flops", "matrix rate", "GFLOP/s"),
        ("bytes", "memory bandwidth", "GB/s"),
    ]:
        if kind in ours.facts:
            turns = [
                (ours.facts[kind] / ours.seconds(work.calls), limits.measure(kind))
                for _ in range(work.rounds)
            ]
            share = median(reached / limit for reached, limit in turns)
            target = work.limits.get(kind)
            print(
                f"  {share:.0%} of the {name}, "
                f"which is {median(limit for _, limit in turns) / 1e9:.0f} {unit}"
                + (verdict(share >= target, f"{target:.0%}") if target else "")
            )


def report_pair(ours, other, contender, work, tolerance):
    gap = other.disagreement(ours)
    if not gap <= (contender.tolerance or tolerance):
        sys.exit(f"{contender.label} disagrees with ours by {gap:.1e}")
    turns = [
        (ours.seconds(work.calls), other.seconds(work.calls))
        for _ in range(contender.rounds or work.rounds)
    ]
    ratio = median(theirs / mine if contender.peer else mine / theirs for mine, theirs in turns)
    mine, theirs = (duration(median(times)) for times in zip(*turns, strict=True))
    print(
        f"  {contender.label}: {theirs} against our {mine}, "
        f"so {'ours' if contender.peer else 'it'} is {ratio:.2f}x"
        + (verdict(ratio >= contender.target, f"{contender.target}x") if contender.target else "")
        + f"; peak {other.peak_gigabytes():.2f} GB; results within {gap:.0e}"
    )


def run(name, work, arguments, limits):
    precision = "bf16" if arguments.device == "cuda" else "fp32"
    with tempfile.TemporaryDirectory() as folder:
        print(name)
        works.prepare(work.settings, Path(folder))
        request = dict(
            folder=folder, work=work.settings, device=arguments.device, precision=precision
        )
        with Process(Contender("ours"), request, arguments.worker) as ours:
            seconds = ours.seconds(work.calls)
            notes = [
                f"; {fact}: {value}"
                for fact, value in ours.facts.items()
                if isinstance(value, bool)
            ]
            print(
                f"  ours: {duration(seconds)}; peak {ours.peak_gigabytes():.2f} GB", *notes, sep=""
            )
            report_limits(ours, work, limits)
            for contender in work.others:
                if not any(word in contender.label for word in arguments.against):
                    continue
                with Process(contender, request, arguments.worker) as other:
                    report_pair(ours, other, contender, work, TOLERANCES[precision])
                    if work.memory_target and contender is work.others[0]:
                        share = ours.peak_gigabytes() / other.peak_gigabytes()
                        met = share <= work.memory_target
                        print(
                            f"  {share:.0%} of that peak memory"
                            + verdict(met, f"{work.memory_target:.0%}")
                        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="which works to time (default: all)")
    parser.add_argument("--against", nargs="*", default=[""], help="words of contenders' labels")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--rehearse", action="store_true", help="the GPU's works, small, on the CPU"
    )
    parser.add_argument("--worker", default=ROOT / "build/tests/speed_worker")
    arguments = parser.parse_args()
    for_gpu = arguments.device == "cuda" or arguments.rehearse
    known = works.gpu_works(arguments.rehearse) if for_gpu else works.cpu_works()
    if unknown := set(arguments.names) - known.keys():
        parser.error(f"no work is called {', '.join(unknown)}. There are {', '.join(known)}.")
    sys.stdout.reconfigure(line_buffering=True)
    cpu = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else cpu)
    limits = Limits(arguments.device)
    for name in arguments.names or known:
        run(name, known[name], arguments, limits)


main()
