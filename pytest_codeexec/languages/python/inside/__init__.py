"""Runs in the sandbox, on the samples' interpreter, so it needs only the standard library.

`runner` is the way in. It does one of these things in each job:

    planning   reads a task's code once. `sealing` says whether its tests can run apart from the
               sample, `literals` whether they are no more than calls, `instrument` compiles them.
    programs   runs a sample on stdin, and `batches` on many inputs in turn.
    calls      calls a sample, and reports what it returns.
    testbed    runs tests that are code: open ones beside the sample, with `guards`, and sealed
               ones in a process of their own. `suites` and `pytest_suites` drive the frameworks.
    bridge     carries calls from sealed tests to the sample, with `crossing` for the values.
"""
