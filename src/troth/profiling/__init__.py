"""`troth profile`: measuring relations, and turning what their data suggests into questions.

Start at `profile`, then `profiler`. `scope` and `target` find the tables, `survey` visits a server, `measure`
takes the figures, `questions` holds them against what is `promised`, and `trial` runs what would be proposed.
"""
