"""scikit-learn's digits in three parts. The model learns from one, and is marked on "validation" or on "test"."""

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss


def split(part):
    images, digits = load_digits(return_X_y=True)
    marked = {"validation": slice(1200, 1500), "test": slice(1500, None)}[part]
    return (images[:1200], digits[:1200]), lambda predict: log_loss(digits[marked], predict(images[marked]))
