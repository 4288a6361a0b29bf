"""Killing Dask workers, or the client, in the middle of a round, on a cluster started here on loopback."""

import multiprocessing
import os
import signal

from benchmarks.hangs import faults
from benchmarks.hangs.kills import expect_death, where_it_stands
from benchmarks.hangs.subjects import bits, witnessed_text
from benchmarks.hangs.supervisor import FINISHED, Result, WrongCount
from embeddings.training.cluster.connection import connect

_hooks = []  # in a Dask worker's process


def worker_killed(subject, random, folder, is_total=False):
    """The run finishes by itself, with each document trained on once."""
    subject.options |= {"reproducible": random.random() < 0.5, "replicas": 2}
    with connect("local:2") as client:
        address, job, expected = _trial_run(subject, random, client)
        processes = client.run(os.getpid)
        killer = processes.pop(address)
        victims = [*processes.values(), killer] if is_total else [killer]
        client.run(_kill_at_job, job, *victims, workers=[address])
        model = subject.run(_read_by_workers(subject) if is_total else None, client=client)
        if set(victims) & set(client.run(os.getpid, on_error="ignore").values()):
            raise ChildProcessError("A worker was not killed.")
    if subject.options["reproducible"] and bits(model) != bits(expected):
        raise WrongCount("The run that lost a worker differs from the undisturbed one.")
    return Result(FINISHED)


def all_workers_killed(subject, random, folder):
    """Dask restarts them, at other addresses and they have to read the corpus again."""
    return worker_killed(subject, random, folder, is_total=True)


def client_killed(subject, random, folder):
    """Another client resumes the run, on the cluster that the dead one left behind, to the same bits."""
    subject.options |= {"reproducible": True, "rounds": 4}
    subject.ledger = None  # it would die with the client
    # This process has Dask's threads by now, so it must not fork.
    spawning = multiprocessing.get_context("spawn")
    with connect("local:2") as client:
        address, job, expected = _trial_run(subject, random, client)
        is_armed = spawning.Event()
        victim = spawning.Process(target=_train, args=(subject, client.scheduler.address, folder, is_armed))
        victim.start()
        client.run(_kill_at_job, job, victim.pid, workers=[address])
        is_armed.set()
        expect_death(victim, signal.SIGKILL)
        note = where_it_stands(folder)
        model = subject.run(client=client, checkpoint=folder, resume=True)
    if bits(model) != bits(expected):
        raise WrongCount(f"Killed {note}, the resumed run differs from the uninterrupted one.")
    return Result(FINISHED, note)


CLUSTER_CASES = {
    "dask-worker-killed": worker_killed,
    "dask-client-killed": client_killed,
    "dask-all-killed": all_workers_killed,
}


def _trial_run(subject, random, client):
    """Run undisturbed. Returns a worker's address, one of the jobs that it will do, and the model."""
    subject.texts = witnessed_text(random, 300)  # a tiny bin would be one job, with no thread to hook
    address = random.choice(sorted(client.nthreads()))
    client.run(_count_jobs, workers=[address])
    model = subject.run(client=client)
    subject.ledger = subject.ledger and type(subject.ledger)()
    jobs = client.run(_jobs_begun, workers=[address])[address]
    return address, random.randrange(jobs * 3 // 4), model  # rounds that tune themselves vary the count


def _read_by_workers(subject):
    import dask.bag

    return dask.bag.from_sequence(subject.documents, npartitions=2)


def _train(subject, address, folder, is_armed):
    is_armed.wait()
    with connect(address) as client:
        subject.run(client=client, checkpoint=folder, checkpoint_every=1e-6)


# These three run on a Dask worker.


def _count_jobs():
    _hooks.append(faults.JobHook())
    faults.in_workers(lambda: _hooks[-1]()).start()


def _jobs_begun():
    return len(_hooks[-1].begun)


def _kill_at_job(job, *processes):
    _hooks.append(faults.JobHook(job, lambda: [os.kill(process, signal.SIGKILL) for process in processes]))
