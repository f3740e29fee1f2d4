"""The popular-post study on scikit-learn, imbalanced-learn and XGBoost. `action` names the function to call."""
import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from imblearn.metrics import specificity_score
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import NearMiss
from sklearn import metrics
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

warnings.simplefilter("ignore", FutureWarning)


def load(examples):
    features = np.fromfile(examples["features"]).reshape(-1, examples["columns"])
    return features, np.fromfile(examples["labels"], dtype=np.uint8).astype(int)


def model(classifier, trees=100, depth=3, rate=0.1, seed=0):
    if classifier == "AdaBoostClassifier":
        tree = DecisionTreeClassifier(max_depth=depth)
        return AdaBoostClassifier(tree, n_estimators=trees, algorithm="SAMME.R", random_state=seed)
    settings = dict(n_estimators=trees, max_depth=depth, learning_rate=rate, random_state=seed)
    if classifier == "GradientBoostingClassifier":
        return GradientBoostingClassifier(**settings)
    return XGBClassifier(**settings, n_jobs=1)


def staged_f1(training, validation, fit, trees):
    """F1 at each tree count, from one fit."""
    fitted = model(**fit, trees=max(trees)).fit(*load(training))
    features, labels = load(validation)
    if isinstance(fitted, XGBClassifier):
        predictions = [fitted.predict(features, iteration_range=(0, count)) for count in trees]
    else:
        stages = list(fitted.staged_predict(features))
        predictions = [stages[min(count, len(stages)) - 1] for count in trees]
    return [metrics.f1_score(labels, predicted) for predicted in predictions]


def parts(examples):
    """Folds, NearMiss's rows and their distances, and a logistic regression with the scores of its predictions."""
    features, labels = load(examples)
    near_miss = NearMiss(version=1, n_neighbors=3)
    near_miss.fit_resample(features, labels)
    # The brute-force search expands the square, which loses digits on columns as large as page likes.
    distances = near_miss.nn_.set_params(algorithm="kd_tree").fit(features[labels == 1]).kneighbors(features)[0]
    linear = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-12))
    predicted = linear.fit(features, labels).predict(features)
    return {
        "validation": [rows.tolist() for _, rows in StratifiedKFold(3).split(features, labels)],
        "nearMiss": sorted(near_miss.sample_indices_.tolist()),
        "distances": distances.sum(axis=1).tolist(),
        "logOdds": linear.decision_function(features).tolist(),
        "metrics": {
            "precision": metrics.precision_score(labels, predicted),
            "recall": metrics.recall_score(labels, predicted),
            "specificity": specificity_score(labels, predicted),
            "f1_score": metrics.f1_score(labels, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        },
        "report": metrics.classification_report(labels, predicted, output_dict=True),
    }


def grid_search(table, label, threshold, grid):
    """The study's search with two jobs, from the file to the refitted best cell. Training rows are not scored."""
    start = time.perf_counter()
    features = pd.read_csv(table).astype(float)
    labels = (features.pop(label) >= threshold).astype(int).to_numpy()
    resamplers = {"passthrough": "passthrough", "SMOTE": SMOTE(random_state=0), "NearMiss": NearMiss()}
    shared = {"resampler": [resamplers[name] for name in grid["resamplers"]], "classifier__n_estimators": grid["trees"]}
    cells = [
        {**shared, "classifier": [model("AdaBoostClassifier")], "classifier__estimator__max_depth": grid["depths"]},
        {
            **shared,
            "classifier": [model("GradientBoostingClassifier"), model("XGBClassifier")],
            "classifier__learning_rate": grid["rates"],
        },
    ]
    scoring = {name: name for name in ["precision", "recall", "balanced_accuracy", "f1"]}
    scoring["specificity"] = metrics.make_scorer(specificity_score)
    pipeline = Pipeline([("resampler", "passthrough"), ("classifier", model("AdaBoostClassifier"))])
    search = GridSearchCV(pipeline, cells, scoring=scoring, refit="f1", cv=3, n_jobs=2, error_score="raise")
    search.fit(features.to_numpy(), labels)
    return {"seconds": time.perf_counter() - start, "quality": search.best_score_}


def each(calls):
    return [answer(call) for call in calls]


def answer(request):
    return globals()[request.pop("action")](**request)


if __name__ == "__main__":
    print(json.dumps(answer(json.loads(sys.argv[1]))))
