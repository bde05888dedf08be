"""What every layer and model stands on: calls, weights, placeholders and configs."""
