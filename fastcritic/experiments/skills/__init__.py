"""Skills: options, and three ways to come by them."""
