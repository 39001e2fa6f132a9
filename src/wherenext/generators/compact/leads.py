"""The shortlist of new places for each request, and the crowd's evidence for those and for the remembered ones.

Every scan is bounded, so a request costs the same in a catalogue of any size.
"""

import math

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, compiled
from wherenext.generators.compact.crowd import Crowd, end_before
from wherenext.generators.compact.habits import SAME_HOUR, alike, minutes_apart, squared_km
from wherenext.generators.compact.slots import TABLE, slot_of

# Kinds of evidence: other people's moves from here, around the user's latest places, and by people like the user.
NEXT, NEXT_AT_HOUR, NEXT_AFTER_GAP, TWO_STEPS_ON, PREVIOUS, WALKS, PEERS, CLOSE_PEERS = range(8)
EVIDENCE = 8

MOVES_FROM_HERE = 256
WALK_SOURCES, WALKS_EACH = 24, 24
PEER_COUNT, VISITS_EACH_PEER = 12, 64


@compiled
def gather(
    crowd: Crowd,
    requests: tuple[Ints, Ints, Ints, Ints, Floats, Floats, Bools],
    memory: tuple[Ints, Ints],
    matches: tuple[Ints, Ints, Floats],
    near: Ints,
    points: Floats,
    fame: Floats,
    capacity: int,
) -> tuple[Ints, Ints, Floats, Floats, Ints, Ints]:
    """Return the leads' bounds and places, the evidence for the memory and the leads, and their rows of `matches`.

    `requests` is each one's user, clock, origin (the place where it stands), local time, gap, point in space, and
    whether it needs leads. `matches` is bounds, places and strength. A place that is not a match gets row −1.
    """
    users, clocks, origins, local_now, gaps, here, needs_leads = requests
    memory_starts, remembered = memory
    match_starts, matched, strength = matches
    room = capacity * needs_leads.sum()
    bounds, leads = np.zeros(len(users) + 1, np.int64), np.empty(room, np.int32)
    for_memory, for_leads = np.empty((len(remembered), EVIDENCE), np.float32), np.empty((room, EVIDENCE), np.float32)
    memory_match, lead_match = np.empty(len(remembered), np.int64), np.empty(room, np.int64)
    table, found = np.empty(TABLE, np.int16), np.empty(TABLE + 1, np.int32)
    evidence, match = np.zeros((TABLE, EVIDENCE), np.float32), np.full(TABLE, -1)

    for request in range(len(users)):
        own = remembered[memory_starts[request] : memory_starts[request + 1]]
        user, clock, may_add = users[request], clocks[request], needs_leads[request]
        table[:], found[-1] = -1, 0
        for place in own:
            slot_of(table, found, place, True)
        for row in range(match_starts[request], match_starts[request + 1]):
            match[slot_of(table, found, matched[row], may_add)] = row
        candidates = table, found, evidence, may_add
        if origins[request] >= 0:
            _moves_from(crowd, origins[request], user, clock, local_now[request], gaps[request], candidates)
        _walks_and_peers(crowd, own[:WALK_SOURCES], user, clock, candidates)
        for_memory[memory_starts[request] : memory_starts[request + 1]] = evidence[: len(own)]
        memory_match[memory_starts[request] : memory_starts[request + 1]] = match[: len(own)]

        total = bounds[request]
        if may_add:
            for place in near[request].ravel():
                slot_of(table, found, place, True)
            doubts = np.empty(found[-1] - len(own), np.float32)
            anchors = points[own[:16]].T.copy()
            for slot in range(len(own), found[-1]):
                doubts[slot - len(own)] = -_promise(found[slot], evidence[slot], here[request], anchors, points, fame)
                if match[slot] >= 0:
                    doubts[slot - len(own)] *= math.exp(20 * strength[match[slot]])
            for slot in len(own) + np.argsort(doubts)[:capacity]:
                leads[total], for_leads[total], lead_match[total] = found[slot], evidence[slot], match[slot]
                total += 1
        bounds[request + 1] = total
        evidence[: found[-1]], match[: found[-1]] = 0, -1
    total = bounds[-1]
    return bounds, leads[:total], for_memory, for_leads[:total], memory_match, lead_match[:total]


@compiled
def _promise(place: int, evidence: Floats, here: Floats, anchors: Floats, points: Floats, fame: Floats) -> float:
    """A rough score that only decides who is on the shortlist: popular, near the user's places, and vouched for."""
    closeness = np.float32(0)
    for anchor in range(anchors.shape[1]):
        x, y = anchors[0, anchor] - points[place, 0], anchors[1, anchor] - points[place, 1]
        z = anchors[2, anchor] - points[place, 2]
        closeness += np.float32(1) / (np.float32(0.2) + x * x + y * y + z * z)
    closeness = closeness / max(anchors.shape[1], 1) + 1 / (0.1 + squared_km(points, place, here))
    support = evidence[NEXT] + 0.5 * evidence[TWO_STEPS_ON] + 0.5 * evidence[PREVIOUS] + evidence[WALKS]
    return float(fame[place] * math.sqrt(closeness) * (1 + 2 * support + evidence[PEERS]))


@compiled
def _follows(crowd: Crowd, row: int, steps: int, clock: int) -> bool:
    """Did the visitor of `row` make another visit `steps` on (or back), before `clock`?"""
    other = row + steps
    return bool(0 <= other < len(crowd.user) and crowd.user[other] == crowd.user[row] and crowd.tick[other] < clock)


@compiled
def _latest_rows(crowd: Crowd, place: int, clock: int, most: int) -> Ints:
    start = crowd.place_starts[place]
    stop = end_before(crowd.ticks, start, crowd.place_starts[place + 1], clock)
    return crowd.rows[max(start, stop - most) : stop]


@compiled
def _moves_from(
    crowd: Crowd, origin: int, user: int, clock: int, local: int, gap: float, found: tuple[Ints, Ints, Floats, bool]
) -> None:
    table, places, evidence, may_add = found
    for row in _latest_rows(crowd, origin, clock, MOVES_FROM_HERE):
        if crowd.user[row] == user or crowd.user[row] < 0:
            continue
        if _follows(crowd, row, 1, clock):
            slot = slot_of(table, places, crowd.place[row + 1], may_add)
            evidence[slot, NEXT] += 1
            evidence[slot, NEXT_AT_HOUR] += SAME_HOUR[minutes_apart(crowd.local[row + 1], local), 2]
            evidence[slot, NEXT_AFTER_GAP] += alike(crowd.time[row + 1] - crowd.time[row], gap)
        if _follows(crowd, row, 2, clock):
            evidence[slot_of(table, places, crowd.place[row + 2], may_add), TWO_STEPS_ON] += 1
        if _follows(crowd, row, -1, clock):
            evidence[slot_of(table, places, crowd.place[row - 1], may_add), PREVIOUS] += 1


@compiled
def _walks_and_peers(
    crowd: Crowd, sources: Ints, user: int, clock: int, found: tuple[Ints, Ints, Floats, bool]
) -> None:
    """Count where others went around the user's places, then where the people who share most of them went."""
    table, places, evidence, may_add = found
    peer_table, peers = np.full(TABLE, -1, np.int16), np.zeros(WALK_SOURCES * WALKS_EACH + 1, np.int32)
    overlap, met_at = np.zeros(len(peers), np.float32), np.full(len(peers), -1, np.int32)
    for age, source in enumerate(sources):
        rows = _latest_rows(crowd, source, clock, WALKS_EACH)
        share = 4 * 0.9**age / (4 + len(rows))
        for row in rows:
            if crowd.user[row] == user or crowd.user[row] < 0:
                continue
            for steps in (-1, 1):
                if _follows(crowd, row, steps, clock) and crowd.place[row + steps] != source:
                    evidence[slot_of(table, places, crowd.place[row + steps], may_add), WALKS] += share
            peer = slot_of(peer_table, peers, crowd.user[row], True)
            # Sharing a quiet place says more than sharing a station.
            overlap[peer] += (met_at[peer] != source) * 2 / math.sqrt(2 + len(rows))
            met_at[peer] = source

    for peer in np.argsort(-overlap[: peers[-1]])[:PEER_COUNT]:
        start = crowd.user_starts[peers[peer]]
        stop = end_before(crowd.tick, start, crowd.user_starts[peers[peer] + 1], clock)
        for row in range(max(start, stop - VISITS_EACH_PEER), stop):
            slot = slot_of(table, places, crowd.place[row], may_add)
            evidence[slot, PEERS] += 0.2 * overlap[peer]
            evidence[slot, CLOSE_PEERS] = max(evidence[slot, CLOSE_PEERS], overlap[peer] ** 2)
