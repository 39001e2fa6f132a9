"""The shortlist of new places for each request, and the crowd's evidence for those and for the remembered ones.

Every scan is bounded, so a request costs the same in a catalogue of any size.
"""

import math

import numpy as np

from wherenext.arrays import Floats, Ints, compiled
from wherenext.generators.compact.crowd import (
    CAME_FROM,
    NEXT_GAP,
    NEXT_PLACE,
    NEXT_SECOND,
    NEXT_TICK,
    THIRD_PLACE,
    THIRD_TICK,
    VISITOR,
    Crowd,
)
from wherenext.generators.compact.habits import Memory
from wherenext.generators.compact.likeness import SAME_HOUR, alike, minutes_apart
from wherenext.generators.compact.search import Hits
from wherenext.generators.compact.situation import Atlas, Situations
from wherenext.generators.compact.slots import TABLE, slot_of
from wherenext.topk import end_before, top_k

# Kinds of evidence: other people's moves from here, around the user's latest places, and by people like the user.
NEXT, NEXT_AT_HOUR, NEXT_AFTER_GAP, TWO_STEPS_ON, PREVIOUS, WALKS, PEERS, CLOSE_PEERS = range(8)
EVIDENCE = 8

MOVES_FROM_HERE = 256
WALK_SOURCES, WALKS_EACH = 24, 24
PEER_COUNT, VISITS_EACH_PEER = 12, 64
LATEST_PLACES = 16
MATCH_BONUS = 20
"""In the logarithm of a promise, so that a good match for the query takes a seat before any other place."""


Found = tuple[Ints, Ints, Floats, bool]
"""The places met in one request: the hash table, its keys, their evidence, and whether more may be added."""


@compiled
def gather(
    out: Floats,
    seats: Ints,
    now: Situations,
    origins: Ints,
    near: Ints,
    memory: Memory,
    hits: Hits,
    crowd: Crowd,
    atlas: Atlas,
) -> tuple[Ints, Ints]:
    """Write the evidence for all the remembered places, then for each request's `seats`, into the rows of `out`.

    Return each row's place and its position in `hits`, with −1 for an empty seat and for a place that is no hit.
    `origins` are the places where the requests stand, and `near` the neighbourhoods that offer leads.
    """
    kept_place, kept_match = np.full(len(out), -1, np.int32), np.full(len(out), -1, np.int64)
    first_seat = len(memory.place)
    table, found = np.empty(TABLE, np.int16), np.empty(TABLE + 1, np.int32)
    evidence, match = np.zeros((TABLE, EVIDENCE), np.float32), np.full(TABLE, -1, np.int32)

    def keep(slot: int, row: int) -> None:
        kept_place[row], kept_match[row] = found[slot], match[slot]
        for kind in range(EVIDENCE):
            out[row, kind] = evidence[slot, kind]

    for request in range(len(seats)):
        own = memory.place[memory.starts[request] : memory.starts[request + 1]]
        user, clock, may_add = now.user[request], now.clock[request], seats[request] > 0
        table[:], found[-1] = -1, 0
        for place in own:
            slot_of(table, found, place, True)
        for row in range(hits.starts[request], hits.starts[request + 1]):
            match[slot_of(table, found, hits.place[row], may_add)] = row
        met = table, found, evidence, may_add
        if origins[request] >= 0:
            _moves_from(crowd, origins[request], user, clock, now.local[request], memory.gap[request], met)
        _walks_and_peers(crowd, own[:WALK_SOURCES], user, clock, met)
        for slot in range(len(own)):
            keep(slot, memory.starts[request] + slot)

        if may_add:
            for place in near[request]:
                slot_of(table, found, place, True)
            new = slice(len(own), found[-1])
            promise = _promise(found[new], evidence[new], now.here[request], own[:LATEST_PLACES], atlas)
            for index, row in enumerate(match[new]):
                if row >= 0:
                    promise[index] *= math.exp(MATCH_BONUS * hits.strength[row])
            for seat, index in enumerate(top_k(promise, seats[request]), first_seat):
                keep(len(own) + index, seat)
            first_seat += seats[request]
        evidence[: found[-1]], match[: found[-1]] = 0, -1
    return kept_place, kept_match


@compiled
def _promise(places: Ints, evidence: Floats, here: Floats, anchors: Ints, atlas: Atlas) -> Floats:
    """Return rough scores that only decide the shortlist: popular, near here or the user's places, and vouched for."""
    points, fame = atlas.points, atlas.fame
    xs, ys, zs = points[places, 0], points[places, 1], points[places, 2]
    closeness = np.zeros(len(places), np.float32)
    for anchor in range(-1, len(anchors)):
        centre = here if anchor < 0 else points[anchors[anchor]]
        x, y, z, share = centre[0], centre[1], centre[2], np.float32(1 if anchor < 0 else 1 / len(anchors))
        for at in range(len(places)):
            closeness[at] += share / (np.float32(0.15) + (xs[at] - x) ** 2 + (ys[at] - y) ** 2 + (zs[at] - z) ** 2)
    for at, place in enumerate(places):
        moves = 2 * (evidence[at, NEXT] + evidence[at, WALKS]) + evidence[at, TWO_STEPS_ON] + evidence[at, PREVIOUS]
        closeness[at] = fame[place] * math.sqrt(closeness[at]) * (1 + moves + evidence[at, PEERS])
    return closeness


@compiled
def _moves_from(crowd: Crowd, origin: int, user: int, clock: int, local: int, gap: float, met: Found) -> None:
    table, places, evidence, may_add = met
    moves, start = crowd.moves, crowd.place_starts[origin]
    stop = end_before(crowd.ticks, start, crowd.place_starts[origin + 1], clock)
    for row in range(max(start, stop - MOVES_FROM_HERE), stop):
        if moves[row, VISITOR] == user or moves[row, VISITOR] < 0:
            continue
        if moves[row, NEXT_TICK] < clock:
            slot = slot_of(table, places, moves[row, NEXT_PLACE], may_add)
            evidence[slot, NEXT] += 1
            evidence[slot, NEXT_AT_HOUR] += SAME_HOUR[minutes_apart(moves[row, NEXT_SECOND], local), 2]
            evidence[slot, NEXT_AFTER_GAP] += alike(moves[row, NEXT_GAP], gap)
        if moves[row, THIRD_TICK] < clock:
            evidence[slot_of(table, places, moves[row, THIRD_PLACE], may_add), TWO_STEPS_ON] += 1
        if moves[row, CAME_FROM] >= 0:
            evidence[slot_of(table, places, moves[row, CAME_FROM], may_add), PREVIOUS] += 1


@compiled
def _walks_and_peers(crowd: Crowd, sources: Ints, user: int, clock: int, met: Found) -> None:
    """Count where others went around the user's places, then where the people who share most of them went."""
    table, places, evidence, may_add = met
    moves, visited = crowd.moves, crowd.place
    peer_table, peers = np.full(TABLE, -1, np.int16), np.zeros(WALK_SOURCES * WALKS_EACH + 1, np.int32)
    overlap, met_at = np.zeros(len(peers), np.float32), np.full(len(peers), -1, np.int32)
    for age, source in enumerate(sources):
        stop = end_before(crowd.ticks, crowd.place_starts[source], crowd.place_starts[source + 1], clock)
        start = max(crowd.place_starts[source], stop - WALKS_EACH)
        # Sharing a quiet place says more than sharing a station.
        share, kinship = 4 * 0.9**age / (4 + stop - start), 2 / math.sqrt(2 + stop - start)
        for row in range(start, stop):
            if moves[row, VISITOR] == user or moves[row, VISITOR] < 0:
                continue
            if moves[row, NEXT_TICK] < clock and moves[row, NEXT_PLACE] != source:
                evidence[slot_of(table, places, moves[row, NEXT_PLACE], may_add), WALKS] += share
            if moves[row, CAME_FROM] >= 0 and moves[row, CAME_FROM] != source:
                evidence[slot_of(table, places, moves[row, CAME_FROM], may_add), WALKS] += share
            peer = slot_of(peer_table, peers, moves[row, VISITOR], True)
            overlap[peer] += (met_at[peer] != source) * kinship
            met_at[peer] = source

    for peer in top_k(overlap[: peers[-1]], PEER_COUNT):
        start = crowd.user_starts[peers[peer]]
        stop = end_before(crowd.tick, start, crowd.user_starts[peers[peer] + 1], clock)
        for row in range(max(start, stop - VISITS_EACH_PEER), stop):
            slot = slot_of(table, places, visited[row], may_add)
            evidence[slot, PEERS] += 0.2 * overlap[peer]
            evidence[slot, CLOSE_PEERS] = max(evidence[slot, CLOSE_PEERS], overlap[peer] * overlap[peer])
