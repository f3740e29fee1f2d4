"""A linear model on standardised columns. Editing this file reruns both tasks that import it."""


def standardise(model, features):
    return [(value - mean) / spread for value, mean, spread in zip(features, model["means"], model["spreads"])]


def predict(model, features):
    return model["bias"] + sum(weight * value for weight, value in zip(model["weights"], standardise(model, features)))
