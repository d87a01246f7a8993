"""Right agents in different styles, each a file that `edits` changes in one place.

`C` multiplies the bonus. An agent that owns its loop is `train`, shows the expression `SHOWN`, and
acts through `choose`, so that it can be labelled with no bonus and uniform actions like any other.
"""
