"""Decides what a program's run comes to, alike for every language.

    language    what a language provides: it starts programs, and knows no verdict
    referee     runs a program under its task's rules, and runs the task's reference
    runs        runs it once, within its limits
    checker     asks a task's checker about an answer
    streams     scores a program on what it prints for each input
    transcript  scores a program on the records that it reports
    answers     the expected values of calls
    compare     whether an answer is the expected one
    verdicts    counts tests, and words the verdict

`records`, `values` and `showing` are also used inside the sandbox, on the samples' interpreter.
They need only the standard library, and this file imports nothing.
"""
