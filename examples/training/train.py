"""Trains a small network to read digits. This is the file to improve; data.py holds the split and the loss."""

import sys

from data import split
from sklearn.neural_network import MLPClassifier

(images, digits), loss_of = split(sys.argv[1])
model = MLPClassifier(hidden_layer_sizes=(32,), random_state=0)
for epoch in range(2):
    model.partial_fit(images / 16, digits, classes=range(10))
    print(f"epoch {epoch + 1}  val_loss: {loss_of(lambda unseen: model.predict_proba(unseen / 16)):.5f}")
