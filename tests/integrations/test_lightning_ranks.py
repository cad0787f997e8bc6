"""Lightning on two real processes, started once for all of these tests."""

import torch

from tests.agreement import assert_agrees
from tests.distributed.launching import run_on_ranks
from tests.integrations import lightning_models as models
from tests.integrations.lightning_models import expected, rows


def test_two_ranks(tmp_path, subtests):
    """One test, since pytest-xdist would start the ranks once per worker for several."""
    outcomes = run_on_ranks({job: job for job in CHECKS}, tmp_path, size=2)
    for job, check in CHECKS.items():
        with subtests.test(job.__name__):
            for outcome in outcomes[job]:
                if isinstance(outcome, Exception):
                    raise outcome
            check(outcomes[job])


def shards_give_the_exact_value_in_one_sync_each(outcomes):
    exact = expected(*rows(17, seed=1).tensors, "val_")
    exact |= expected(*rows(16).tensors, "train_", "_epoch")
    for logged, syncs in outcomes:
        assert_agrees({name: logged[name] for name in exact}, exact)
        assert syncs == 1 + 2 * 2, "the sanity check, then training and validation in two epochs"


def the_padded_row_counts_twice(outcomes):
    for logged in outcomes:
        assert_agrees(logged, expected(*rows(17, seed=1)[[*range(17), 0]], "val_"))


def both_ranks_log_the_busy_ones_value(outcomes):
    for logged in outcomes:
        assert_agrees(logged, expected(*rows(17, seed=1).tensors, "val_"))


def each_compute_is_current(outcomes):
    for seen in outcomes:
        for values, count in zip(seen, [8, 8, 16, 16], strict=True):
            assert_agrees(values, expected(*rows(16)[:count]))


def every_row_counts_once(outcomes):
    batches = [batch for _, seen in outcomes for batch in seen]
    logits, labels = map(torch.cat, zip(*batches, strict=True))
    assert len(labels) == 1797
    for scores, _ in outcomes:
        assert_agrees({name: scores[name] for name in models.NAMES}, expected(logits, labels))


CHECKS = {
    models.fit_on_unequal_shards: shards_give_the_exact_value_in_one_sync_each,
    models.validate_with_lightnings_sampler: the_padded_row_counts_twice,
    models.validate_beside_an_idle_rank: both_ranks_log_the_busy_ones_value,
    models.compute_twice_while_one_rank_updates: each_compute_is_current,
    models.resume_the_example: every_row_counts_once,
}
