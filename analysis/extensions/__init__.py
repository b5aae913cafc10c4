"""The extensions that Dabney and Barto (2010) propose for their gradient method"""
