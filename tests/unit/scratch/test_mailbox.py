"""The list of used-up quotas in a node's Comment."""

import time

from plugins.module_utils._features.scratch.programs.mailbox import Overrun, overruns_in, with_overrun


def test_the_list_in_a_comment_is_short_and_leaves_the_admins_text():
    comment = own = 'fan [scratch] "loud"'
    overruns = [Overrun(job, 0, job, -1, 1075, 1024, 1075, int(time.time()), 5) for job in range(100)]
    for overrun in [overruns[0]._replace(time=5), *overruns]:
        comment = with_overrun(comment, overrun)
    assert (overruns_in(comment), with_overrun(comment, None)) == (overruns[-40:], own)
    assert with_overrun(with_overrun("", overruns[0]) + " later", overruns[1]).startswith(
        " later [scratch-quota 0:0:0::1075"
    )
    assert overruns_in("[scratch-quota 1:2 x:::::::: ::::::::]") == []
