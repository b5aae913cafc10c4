"""Gradient Ascent Critic Optimization (Dabney and Barto 2010), rerun"""
