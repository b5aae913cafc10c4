"""Lifetimes without tables: worlds that are stepped through a pointer, and learners that approximate their values.

frame       the rows through which a world, a critic and a learner talk, and the call of a world
rules       the interpreter of a critic's rules          life     one step of a lifetime, and its score
classic     Gymnasium's classic control tasks            tiles    Sarsa(lambda) with tile coding
network     a small network and Adam                     ppo, dqn the learners that train it
"""
