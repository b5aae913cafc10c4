"""The search for a reward of a few rules.

vocabulary     the tests and formulas that rules are made of
terms          what those pay in one domain
sampled_terms  the same in a simulator
variation      rewards that are a small change away from given ones
trials         the learners that are served, and scoring rewards under them
selection      racing rewards, and fitting the weights of one
safety         what a reward must pass
stages         growing, fitting, shortening and proving
expensive      the stages for simulators, and for learners that train networks
method         the search itself, and its repair of a user's rules
"""
