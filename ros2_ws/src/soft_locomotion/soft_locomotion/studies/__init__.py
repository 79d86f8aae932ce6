"""Two side studies. Nothing on the way from training to the robot needs them."""
