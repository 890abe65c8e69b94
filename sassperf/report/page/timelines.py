"""A timeline as the page's script wants it: compact, and with every sentence worded already."""

from sassperf.explain.blame import label_of
from sassperf.explain.model import Event, Explanation, Gap
from sassperf.report.limits import resource_name
from sassperf.report.wording import (
    ShortPaths,
    activity_in_words,
    gap_title,
    main_activities,
    reason_of,
    shown_pipe,
    shown_reason,
    stall_name,
    warps_in_words,
)

_LEAST_SHARE = 0.02


def timeline_data(explanation: Explanation, paths: ShortPaths) -> dict[str, object]:
    timeline = explanation.timeline
    sites = {each.address: each for each in timeline.sites}
    pipes = {each.address: shown_pipe(each) for each in explanation.instructions}
    stalls: dict[tuple[str, str], int] = {}

    def flat(event: Event) -> list[int]:
        """The cycle and the address, and then each stall's number, length and cause."""
        numbers = [event.cycle, event.address]
        for (reason, cycles), cause in zip(event.stalls.items(), event.causes, strict=True):
            kind = (shown_reason(reason, sites[cause]), label_of(reason, sites[cause].kind))
            numbers += [stalls.setdefault(kind, len(stalls)), cycles, cause]
        return numbers

    def described(gap: Gap) -> dict[str, object]:
        shown, rest = main_activities(gap, _LEAST_SHARE)
        warps_differ = sum(bool(each.warps) for each in gap.activities) > 1
        activities = [
            {
                "share": f"{each.share:.0%}",
                "text": activity_in_words(each),
                "colour": shown_reason(each.reason, sites[each.address]) if each.reason else each.label,
                "address": each.address,
                "warps": warps_in_words(each.warps) if warps_differ else "",
            }
            for each in shown
        ]
        if rest:
            activities.append({"share": f"{rest}%", "text": "do other things", "colour": "track"})
        place = {"start": gap.cycle, "length": gap.cycles, "scheduler": gap.scheduler, "whole": gap.is_whole}
        until = gap.ended_by.address if gap.ended_by else None
        return {**place, "title": gap_title(gap, sites), "address": until, "activities": activities}

    warps = [[lane.warp, lane.scheduler, list(map(flat, lane.events))] for lane in timeline.warps]
    return {
        "cycles": timeline.cycles,
        "starts": timeline.trip_starts,
        "sites": {at: [site.text, pipes.get(at, "other"), paths(site.source)] for at, site in sites.items()},
        "stalls": [
            {"colour": reason, "text": stall_name(label), "meaning": f"{reason}: {reason_of(reason).meaning}"}
            for reason, label in stalls
        ],
        "names": {lane.pipe: resource_name(lane.pipe) for lane in timeline.pipes},
        "warps": warps,
        "pipes": [
            [
                lane.pipe,
                lane.scheduler,
                [[each.cycle, each.cycles, each.warp, each.address] for each in lane.spans],
            ]
            for lane in timeline.pipes
        ],
        "gaps": list(map(described, timeline.gaps)),
    }
