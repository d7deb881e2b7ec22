import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_slu import LabelFeedbackRnnConfig, LabelFeedbackRnnForTokenClassification
from hf_slu.core.models.layers.decoder import LossOptions
from hf_slu.core.models.layers.label_lm import LabelLanguageModel, count_trigrams

LABELS = ["O", "B-x", "I-x"]
TRIGRAMS = count_trigrams([[0, 1, 2, 0], [1, 2, 2], [0, 0, 1], [1, 1]])


def network(seed=0, scale=1.0, **options):
    torch.manual_seed(seed)
    sizes = {"vocab_size": 9, "embedding_size": 3, "hidden_size": 5, "label_embedding_size": 2, "context_window": 1}
    config = LabelFeedbackRnnConfig(
        id2label=dict(enumerate(LABELS)), num_label_trigrams=len(TRIGRAMS), **sizes, **options
    )
    model = LabelFeedbackRnnForTokenClassification(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(std=scale)
    model.decoder.label_trigrams.copy_(TRIGRAMS)
    return model


def forced_scores(model, words):
    """The teacher-forced log-probability of each path that the model may return."""
    paths = list(itertools.product(range(3), repeat=len(words)))
    if model.config.constrain_transitions:
        paths = [path for path in paths if (0, 2) not in itertools.pairwise((0, *path))]
    return {path: -float(model(words[None], labels=torch.tensor([path]), num_items_in_batch=1).loss) for path in paths}


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.sampled_from([1.0, 30.0]),
    st.sampled_from(["label", "none", "jordan", "hybrid"]),
    st.booleans(),
)
def test_a_beam_as_wide_as_all_paths_is_exhaustive_search(seed, scale, feedback, constrained):
    model = network(seed, scale, feedback=feedback, constrain_transitions=constrained)
    words, lengths = torch.randint(9, (3, 3)), [3, 1, 2]
    mask = torch.arange(3) < torch.tensor(lengths)[:, None]
    labels, scores = model.generate(words, attention_mask=mask, num_beams=27, num_return_sequences=27)
    for row, length in enumerate(lengths):
        exact = forced_scores(model, words[row, :length])
        found = {
            tuple(path[:length]): score
            for path, score in zip(labels[row].tolist(), scores[row].tolist(), strict=True)
            if score > -math.inf
        }
        assert found == pytest.approx(exact, rel=1e-3, abs=1e-3)
        assert scores[row].tolist() == sorted(scores[row].tolist(), reverse=True)
        assert int(scores[row].isfinite().sum()) == len(exact)


def by_the_equations(model, words, choose):
    """Eq. 9 and 10 for one sentence. `choose(t, log_probabilities)` gives the label that is fed on."""
    parts = model.decoder.recurrence
    vectors = torch.nn.functional.pad(model.get_input_embeddings()(words), (0, 0, 1, 1))
    hidden, label, rows = torch.zeros(5), -1, []
    for t in range(len(words)):
        fed = parts.label_projection(parts.label_vectors.weight[label + 1])
        hidden = torch.sigmoid(model.input_projection(vectors[t : t + 3].flatten()) + parts.recurrent(hidden) + fed)
        rows.append(parts.output(hidden).log_softmax(-1))
        label = choose(t, rows[-1])
    return torch.stack(rows)


@given(st.integers(0, 999))
def test_one_beam_is_greedy_search_by_the_papers_equations(seed):
    model, words = network(seed, 2.0, constrain_transitions=False), torch.randint(9, (6,))
    steps = by_the_equations(model, words, lambda t, scores: int(scores.argmax()))
    labels, scores = model.generate(words[None], num_beams=1)
    assert labels[0, 0].tolist() == steps.argmax(1).tolist()
    assert float(scores) == pytest.approx(float(steps.amax(1).sum()), abs=1e-4)


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("probability", [0.0, 0.7, 1.0])
def test_scheduled_sampling_feeds_the_true_label_with_probability_p(probability, sample):
    model, words, gold = network(3, 1.5), torch.tensor([4, 5]), [0, 2]
    losses = [-by_the_equations(model, words, lambda t, _, fed=fed: fed)[[0, 1], gold].sum() for fed in range(3)]
    first = by_the_equations(model, words, lambda t, _: 0)[0]
    own = first.exp() if sample else torch.eye(3)[first.argmax()]
    assert first.argmax() != gold[0]
    expected = probability * losses[gold[0]] + (1 - probability) * (own * torch.stack(losses)).sum()
    model.train().dropout.p = 0.0
    options = LossOptions(probability, sample)
    mean = model(
        words.expand(20_000, 2),
        labels=torch.tensor(gold).expand(20_000, 2),
        loss_options=options,
        num_items_in_batch=20_000,
    ).loss
    assert float(mean) == pytest.approx(float(expected), abs=0.02 * float(max(losses) - min(losses)))


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([0.5, 3.0]), st.booleans())
def test_viterbi_with_the_label_language_model_is_exact_with_one_beam(seed, alpha, constrained):
    model, words = network(seed, feedback="none", constrain_transitions=constrained), torch.randint(9, (4,))
    table = LabelLanguageModel(TRIGRAMS, 3, alpha).scores
    exact = {
        path: score + sum(float(table[gram]) for gram in zip((-1, -1, *path), (-1, *path), path, strict=False))
        for path, score in forced_scores(model, words).items()
    }
    model.config.label_lm_weight = alpha
    padded = torch.cat([words, words[:2]])[None]
    labels, scores = model.generate(padded, attention_mask=torch.arange(6)[None] < 4, num_beams=1)
    assert tuple(labels[0, 0].tolist()) == max(exact, key=exact.get)
    assert float(scores) == pytest.approx(max(exact.values()), abs=1e-4)


def test_the_label_language_model_is_a_distribution_over_the_prior():
    prior = -LabelLanguageModel(TRIGRAMS, 3, 0.0).scores
    assert prior[0, 0].exp().tolist() == pytest.approx([5 / 15, 6 / 15, 4 / 15])
    torch.testing.assert_close((LabelLanguageModel(TRIGRAMS, 3, 1.0).scores + prior).exp().sum(-1), torch.ones(4, 4))


def test_more_sequences_than_beams_are_refused():
    with pytest.raises(ValueError, match="cannot exceed num_beams"):
        network().generate(torch.tensor([[2]]), num_beams=2, num_return_sequences=3)
