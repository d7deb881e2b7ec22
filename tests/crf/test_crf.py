import itertools
import math
import os
import warnings

import pytest
import torch
import torchcrf
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import python

from hf_slu import CRF
from hf_slu.core.crf.distribution import fused_loss

BIO = ["O", "B-city", "I-city", "B-day", "I-day"]
INTERPRETED = "TRITON_INTERPRET" in os.environ
on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
PATHS = [
    ("numba", "cpu"),
    ("torch", "cpu"),
    pytest.param("torch", "cuda", marks=on_cuda),
    pytest.param("triton", "cuda", marks=on_cuda),
]
every_path = pytest.mark.parametrize(("backend", "device"), [("triton", "cpu")] if INTERPRETED else PATHS)


def randomised(crf, scale=1.0):
    for parameter in crf.parameters():
        parameter.data = scale * torch.randn_like(parameter)
    return crf


@st.composite
def cases(draw):
    """A CRF, emissions with NaN wherever masked, a mask, and allowed labels. Label 0 is always possible."""
    torch.manual_seed(draw(st.integers(0, 10_000)))
    size, length = draw(st.integers(1, 4)), draw(st.integers(0, 4))
    allowed = {
        name: torch.rand(shape) < 0.7
        for name, shape in (("allowed_transitions", (size, size)), ("allowed_start", size), ("allowed_end", size))
    }
    for constraint in allowed.values():
        constraint.view(-1)[0] = True
    crf = randomised(
        CRF(size, **(allowed if draw(st.booleans()) else {})), draw(st.sampled_from([0.0, 1.0, 4.0, 300.0]))
    )
    emissions = torch.randn(3, length, size) * draw(st.sampled_from([1.0, 12.0, 40.0, 3000.0]))
    mask = torch.rand(3, length) < draw(st.sampled_from([0.6, 1.0]))
    pins = torch.rand(3, length, size) < draw(st.sampled_from([0.6, 1.0]))
    pins[..., 0] = True
    return crf, emissions.masked_fill(~mask[..., None], torch.nan), mask, pins


def enumerate_paths(crf, emissions, mask, pins=None):
    """Every possible path of one sequence, with its score in float64."""
    emissions, found = emissions[mask].double(), {}
    for path in itertools.product(range(crf.num_labels), repeat=len(emissions)):
        steps = list(itertools.pairwise(path))
        if pins is not None and not all(pins[mask][t, label] for t, label in enumerate(path)):
            continue
        if path and crf.allowed_transitions is not None:
            ends = crf.allowed_start[path[0]] and crf.allowed_end[path[-1]]
            if not (ends and all(crf.allowed_transitions[step] for step in steps)):
                continue
        terms = [emissions[t, label] for t, label in enumerate(path)] + [crf.transitions[step] for step in steps]
        terms += [crf.start_transitions[path[0]], crf.end_transitions[path[-1]]] if path else []
        found[path] = sum((term.double() for term in terms), torch.zeros((), dtype=torch.double, device=mask.device))
    return found


def log_sum(paths):
    return torch.stack(list(paths.values())).logsumexp(0)


def placed(case, backend, device):
    case[0].backend = backend
    return [part.to(device) for part in case]


@every_path
@pytest.mark.parametrize("partial", [False, True])
@given(case=cases())
def test_loss_and_gradient_equal_enumeration(backend, device, partial, case):
    crf, emissions, mask, pins = placed(case, backend, device)
    emissions.requires_grad_()
    labels, expected = torch.full(mask.shape, 77, device=device), []
    for row in range(3):
        paths = enumerate_paths(crf, emissions[row], mask[row])
        gold = list(paths)[-1]
        labels[row, mask[row]] = torch.tensor(gold, dtype=torch.long, device=device)
        wanted = enumerate_paths(crf, emissions[row], mask[row], pins[row]) if partial else {gold: paths[gold]}
        expected.append(log_sum(paths) - log_sum(wanted))
    loss = crf(emissions, mask=mask, allowed_labels=pins) if partial else crf(emissions, labels, mask)
    assert loss.tolist() == pytest.approx(torch.stack(expected).tolist(), rel=1e-5, abs=2e-4)

    inputs, weights = [emissions, *crf.parameters()], torch.tensor([1.0, -0.5, 2.0], device=device)
    anchor = sum(tensor.flatten()[:0].sum() for tensor in inputs)  # for sequences of no words
    exact = torch.autograd.grad((torch.stack(expected) * weights).sum() + anchor, inputs, retain_graph=True)
    for ours, theirs in zip(torch.autograd.grad((loss * weights).sum() + anchor, inputs), exact, strict=True):
        torch.testing.assert_close(ours, theirs, atol=3e-4, rtol=0)


@every_path
@given(case=cases(), k=st.sampled_from([1, 3, 300]))
@torch.no_grad()
def test_inference_equals_enumeration(backend, device, case, k):
    crf, emissions, mask, pins = placed(case, backend, device)
    best = crf.decode(emissions, mask, allowed_labels=pins)
    marginals = crf.marginals(emissions, mask, allowed_labels=pins)
    labels, log_probabilities = crf.top_k(emissions, k, mask, allowed_labels=pins)
    assert (best[~mask] == -100).all() and (marginals[~mask] == 0).all() and (labels.mT[~mask] == -100).all()
    spans = {}
    for row in range(3):
        paths = enumerate_paths(crf, emissions[row], mask[row], pins[row])
        total = log_sum(paths)
        exact = {path: float(score - total) for path, score in paths.items()}
        ranked = sorted(exact.values(), reverse=True)[:k]
        assert exact[tuple(best[row, mask[row]].tolist())] == pytest.approx(ranked[0], abs=2e-3)
        assert log_probabilities[row].tolist() == pytest.approx(
            ranked + [-math.inf] * (k - len(ranked)), rel=1e-5, abs=2e-4
        )
        found = [tuple(path[mask[row]].tolist()) for path in labels[row, : len(ranked)]]
        assert len(set(found)) == len(found) and [exact[path] for path in found] == pytest.approx(ranked, abs=1e-6)

        def probability(holds, exact=exact):
            return pytest.approx(sum(math.exp(value) for path, value in exact.items() if holds(path)), abs=1e-4)

        places, last = mask[row].nonzero()[:, 0].tolist(), crf.num_labels - 1
        for t, label in itertools.product(range(len(places)), range(crf.num_labels)):
            assert float(marginals[row, places[t], label]) == probability(
                lambda path, t=t, label=label: path[t] == label
            )
        for start, end in itertools.combinations(range(len(places) + 1), 2):
            wanted = (0, *[last] * (end - start - 1))
            holding = {path for path in exact if path[start:end] == wanted and path[end : end + 1] != (last,)}
            spans[row, places[start], places[end - 1] + 1, 0, last] = probability(holding.__contains__)
    if spans:
        ours = crf.span_probabilities(emissions, list(spans), mask, allowed_labels=pins)
        assert ours.tolist() == list(spans.values())


@every_path
@pytest.mark.parametrize(
    ("batch", "length", "size"), [(1, 1, 2), (5, 40, 9), (6, 7, 33), (3, 6, 64), (2, 5, 127), (2, 4, 150)]
)
def test_agrees_with_pytorch_crf(backend, device, batch, length, size):
    torch.manual_seed(size)
    peer = randomised(torchcrf.CRF(size, batch_first=True)).to(device)
    crf = CRF(size, backend=backend).to(device)
    crf.load_state_dict(peer.state_dict())
    emissions = (2 * torch.randn(batch, length, size, device=device)).requires_grad_()
    labels = torch.randint(size, (batch, length), device=device)
    mask = (torch.arange(length) < torch.randint(1, length + 1, (batch, 1))).to(device)
    ours, theirs = crf(emissions, labels, mask), -peer(emissions, labels, mask, reduction="none")
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-5)
    gradients = (
        torch.autograd.grad(loss.sum(), [emissions, layer.transitions], materialize_grads=True)
        for loss, layer in ((ours, crf), (theirs, peer))
    )
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=0)
    assert [path[kept].tolist() for path, kept in zip(crf.decode(emissions, mask), mask, strict=True)] == peer.decode(
        emissions, mask
    )


@settings(max_examples=25)
@given(
    st.integers(0, 10_000),
    st.integers(1, 70),
    st.sampled_from([0.1, 1.0, 5.0]),
    st.sampled_from([0.3, 3.0, 15.0]),
    st.sampled_from([list, sorted]),  # sorted labels have whole blocks of forbidden transitions, which are skipped
)
def test_kernels_equal_float64_on_long_bio_chains(seed, slots, transition_scale, emission_scale, order):
    torch.manual_seed(seed)
    names = order(["O", *(f"{prefix}-{slot}" for slot in range(slots) for prefix in "BI")])
    crf = randomised(CRF.from_labels(names), transition_scale)
    emissions = emission_scale * torch.randn(5, 30, crf.num_labels)
    mask = torch.arange(30) < torch.randint(31, (5, 1))
    assert torch.equal(crf.decode(emissions, mask), crf.decode(emissions.double(), mask))
    torch.testing.assert_close(
        crf.marginals(emissions, mask).double(), crf.marginals(emissions.double(), mask), atol=3e-5, rtol=0
    )

    labels, weights = crf.decode(torch.randn_like(emissions), mask), torch.randn(5)
    inputs = [emissions.requires_grad_(), *crf.parameters()]
    loss, exact_loss = crf(emissions, labels), crf(emissions.double(), labels).float()
    torch.testing.assert_close(loss, exact_loss, atol=1e-4, rtol=1e-5)
    gradients, exact_gradients = (torch.autograd.grad(losses, inputs, weights) for losses in (loss, exact_loss))
    torch.testing.assert_close(gradients, exact_gradients, atol=2e-4, rtol=0)


def test_the_fused_loss_serves_labels_that_are_padded_on_the_right():
    crf, emissions = randomised(CRF(3)), torch.randn(1, 3, 3)
    scores = [crf.transitions, crf.start_transitions, crf.end_transitions]
    padded, with_hole = torch.tensor([[2, 1, -100]]), torch.tensor([[2, -100, 1]])
    loss = fused_loss(emissions, padded, (None, None, None), scores, "numba")
    torch.testing.assert_close(loss, crf.negative_log_likelihood(emissions.double(), padded).float())
    assert fused_loss(emissions, with_hole, (None, None, None), scores, "numba") is None


@every_path
def test_worked_case(backend, device):
    crf = CRF(2, backend=backend).to(device)
    crf.transitions.data = torch.tensor([[7.0, 2.0], [6.0, 5.0]], device=device).log()
    emissions = torch.zeros(1, 2, 2, device=device)
    labels, log_probabilities = crf.top_k(emissions, 10)
    assert crf.decode(emissions).tolist() == [[0, 0]]
    assert float(crf.marginals(emissions)[0, 0, 0]) == pytest.approx(0.45)
    assert labels[0].tolist() == [[0, 0], [1, 0], [1, 1], [0, 1]] + [[-100, -100]] * 6
    assert log_probabilities[0].exp().tolist() == pytest.approx([0.35, 0.3, 0.25, 0.1] + [0] * 6)


@every_path
def test_forbidden_means_impossible(backend, device):
    crf = CRF.from_labels(BIO, backend=backend).to(device)
    emissions = torch.zeros(1, 2, 5, device=device)
    emissions[0, 0, 0] = emissions[0, 1, 2] = 50_000
    labels, log_probabilities = crf.top_k(emissions.requires_grad_(), 25)
    valid = {(a, b) for a in (0, 1, 3) for b in (0, 1, 3)} | {(1, 2), (3, 4)}
    assert {tuple(path) for path in labels[log_probabilities.isfinite()].tolist()} == valid
    assert tuple(crf.decode(emissions)[0].tolist()) in valid
    loss = crf(emissions, torch.tensor([[1, 2]], device=device))
    loss.backward()
    assert loss.item() == pytest.approx(math.log(4), abs=1e-4)
    assert emissions.grad.isfinite().all() and crf.transitions.grad.isfinite().all()


@every_path
def test_a_path_that_starts_far_behind_and_slowly_wins_is_not_lost(backend, device):
    emissions = torch.zeros(1, 14, 3, device=device)
    emissions[0, :, 1], emissions[0, 0, 1], emissions[0, 1:, 2] = -500, -120, 12
    marginals = CRF.from_labels(BIO[:3], backend=backend).to(device).marginals(emissions)
    assert float(marginals[0, 0, 1]) == pytest.approx(1)


@every_path
def test_a_nan_score_is_never_hidden(backend, device):
    crf, emissions = CRF(3, backend=backend).to(device), torch.zeros(2, 3, 3, device=device)
    emissions[1, 1, 2] = torch.nan
    assert crf(emissions, torch.zeros(2, 3, dtype=torch.long, device=device)).isnan().tolist() == [False, True]
    if not INTERPRETED:
        with pytest.raises(ValueError, match=r"Sequence 1 .* NaN"):
            crf.decode(emissions)


def test_ignored_labels_join_their_neighbours():
    crf, emissions = randomised(CRF.from_labels(BIO)), torch.randn(1, 4, 5)
    assert torch.allclose(
        crf(emissions, torch.tensor([[-100, 1, -100, 2]])), crf(emissions[:, 1::2], torch.tensor([[1, 2]]))
    )


def test_float64_passes_gradcheck():
    torch.manual_seed(0)
    crf = randomised(CRF.from_labels(BIO)).double()
    names, labels = [name for name, _ in crf.named_parameters()], torch.tensor([[1, 2, 0], [3, -100, 4]])

    def loss(emissions, *parameters):
        return torch.func.functional_call(crf, dict(zip(names, parameters, strict=True)), (emissions, labels))

    inputs = torch.randn(2, 3, 5, dtype=torch.double, requires_grad=True), *crf.parameters()
    assert loss(*inputs).dtype == crf.marginals(inputs[0]).dtype == torch.double
    assert torch.autograd.gradcheck(loss, inputs)


@every_path
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_does_not_reach_inside(backend, device, dtype):
    crf = randomised(CRF(7, backend=backend)).to(device)
    emissions, labels = torch.randn(2, 9, 7, device=device).to(dtype), torch.randint(7, (2, 9), device=device)
    with torch.autocast(device, dtype):
        loss = crf(emissions, labels)
        gradient = torch.autograd.grad(loss.sum(), crf.transitions)
    plain = crf(emissions.float(), labels)
    torch.testing.assert_close((loss, gradient), (plain, torch.autograd.grad(plain.sum(), crf.transitions)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf, x: crf(x, torch.tensor([[0, 2]])), "sequence 0 goes from label 0 to label 2"),
        (lambda crf, x: crf(x, torch.tensor([[4, 4]])), "starts with label 4"),
        (lambda crf, x: crf(x, torch.tensor([[0, 5]])), "from 0 to 4; got 5"),
        (lambda crf, x: crf(x, torch.tensor([[0, -1]])), "from 0 to 4; got -1"),
        (lambda crf, x: crf(x, torch.tensor([0, 0])), r"shape \(1, 2\); got int64 of shape \(2,\)"),
        (lambda crf, x: crf.decode(x[..., :4]), r"\(batch, length, 5\)"),
        (lambda crf, x: crf.decode(x, torch.ones(2, 1)), "mask must have shape"),
        (lambda crf, x: crf.decode(x, allowed_labels=torch.arange(5) == 2), "no possible path"),
        (lambda crf, x: crf(x, allowed_labels=torch.arange(5) == 2), "no possible path"),
        (lambda crf, x: crf.span_probabilities(x, [[0, 1, 3, 1, 2]]), "out of range"),
        (lambda crf, x: CRF(2, [[0, 1], [1, 1]]), "must be boolean"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(CRF.from_labels(BIO), torch.zeros(1, 2, 5))


def test_the_callers_tensors_are_unchanged():
    emissions, labels = torch.randn(2, 3, 5, requires_grad=True), torch.tensor([[1, 2, -100], [0, 0, 3]])
    before = emissions.detach().clone(), labels.clone()
    with warnings.catch_warnings(action="error"):
        CRF.from_labels(BIO)(emissions, labels).sum().backward()
    torch.testing.assert_close((emissions.detach(), labels), before, atol=0, rtol=0)


@pytest.mark.skipif(INTERPRETED, reason="this is the interpreter's own run")
def test_triton_kernels_pass_these_tests_under_the_interpreter():
    pytest.importorskip("triton")
    output = python(
        "-m",
        "pytest",
        __file__,
        "-q",
        "-k",
        "triton",
        "-p",
        "no:cacheprovider",
        env={**os.environ, "TRITON_INTERPRET": "1"},
    )
    assert " passed" in output


@pytest.mark.skipif(INTERPRETED, reason="the interpreter compiles nothing")
@pytest.mark.parametrize("name", ["_sweep", "_count_transitions", "_viterbi"])
def test_triton_kernels_compile_for_an_h100(name, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from hf_slu.core.crf.kernels import crf_triton

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, constants = getattr(crf_triton, name), {"tile": 16, "width": 16}
    types = {"batch": "i32", "length": "i32", "num_labels": "i32", "lengths": "*i64", "labels": "*i64"}
    signature = {arg: "constexpr" if arg in constants else types.get(arg, "*fp32") for arg in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, {arg: constants[arg] for arg in signature.keys() & constants})
    assert triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm["cubin"]
