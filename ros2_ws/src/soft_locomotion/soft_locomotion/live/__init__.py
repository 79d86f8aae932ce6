"""One simulated robot that runs while an operator watches it and changes its ground."""
