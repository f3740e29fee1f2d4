"""LightGBM and CatBoost on matrices that bench/trees/peer.ts wrote, for the benchmarks and the peer tests."""
import json
import sys
import time

import numpy as np

request = json.loads(sys.argv[1])
names, categorical = request["names"], request["categorical"]


def read(part):
    values = np.fromfile(f"{request['folder']}/{part}.values", np.float32).reshape(-1, len(names))
    return values, np.fromfile(f"{request['folder']}/{part}.labels", np.float32)


def fit_lightgbm(training, validation):
    import lightgbm

    start, curves = time.perf_counter(), {}
    data = lightgbm.Dataset(*training, feature_name=names, categorical_feature=categorical)
    model = lightgbm.train(
        {"verbose": -1, **request["params"]},
        data,
        valid_sets=[data.create_valid(*validation)],
        callbacks=[lightgbm.record_evaluation(curves)],
    )
    seconds = time.perf_counter() - start
    if "model" in request:
        model.save_model(request["model"])
    return {"seconds": seconds, "losses": next(iter(curves["valid_0"].values()))}


def fit_catboost(training, validation):
    import catboost

    start = time.perf_counter()
    model = catboost.CatBoostRegressor(verbose=0, allow_writing_files=False, **request["params"])
    model.fit(*training, eval_set=validation)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "losses": [error**2 for error in model.evals_result_["validation"]["RMSE"]]}


def predict_lightgbm(_, validation):
    import lightgbm

    model = lightgbm.Booster(model_file=request["model"])
    return {"scores": model.predict(validation[0], raw_score=True).tolist(), "outputs": model.predict(validation[0]).tolist()}


def predict_catboost(_, validation):
    import catboost

    model = catboost.CatBoost().load_model(request["model"], format="json")
    return {"scores": model.predict(validation[0], prediction_type="RawFormulaVal").tolist()}


print(json.dumps(globals()[request["action"]](read("training"), read("validation"))))
