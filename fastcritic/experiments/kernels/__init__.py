"""What the compiled simulators of all experiments share."""
