"""Intrinsic motivation (Herrmann 2015): the lecture's experiments"""
