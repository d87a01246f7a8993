"""Whether a radius holds the true row as often as it promises."""
