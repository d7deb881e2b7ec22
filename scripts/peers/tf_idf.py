"""A logistic regression on character and word n-grams, as a peer for intents."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline, make_union


def logistic_regression(texts: list[str], intents: list[str]) -> Pipeline:
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    features = make_union(characters, TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True))
    return make_pipeline(features, LogisticRegression(C=30, max_iter=300)).fit(texts, intents)
