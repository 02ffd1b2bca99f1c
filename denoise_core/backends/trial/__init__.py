"""Whether a back end can be trusted with this process, and how fast it is.

A broken library can abort the process, hang it or give a wrong picture. So a child process tries
the back end first (`examination`), and `probe` keeps the outcome until a driver, a library or
Quell changes. `verdicts` is what the rest of Quell asks.
"""
