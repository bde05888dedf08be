"""From a source model to a Program, with the engine that says what the source computes."""
