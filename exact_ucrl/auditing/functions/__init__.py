"""The audit of a function.

`targets` has a class for each kind of function, and `cases` its inputs. `judge` holds each answer
against the right one, `shrink` makes a failure small, `mistakes` names it, and `audit` joins these.
"""
