"""The wiring of a functional model, and its stored form in each version of Keras."""
