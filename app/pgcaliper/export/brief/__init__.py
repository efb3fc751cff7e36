"""The text of the brief. Each function gives the blocks of one chapter, or none if it has nothing to say.

`cuts` is how often the chapter has been asked to be shorter, up to `MOST_CUTS`. Whatever a cut removes is also in an
appendix, where it is then printed.
"""

MOST_CUTS = 5
