"""Strategies that damage a valid sample, so that an input gets deep into a parser before it goes wrong."""

from hypothesis import strategies as st


@st.composite
def damaged(draw, samples, pieces):
    """A sample, text or bytes, in which up to three spans are deleted, doubled, or replaced by one of the pieces."""
    sample = draw(samples)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(places_in(sample))
        end = start + draw(st.sampled_from([0, 0, 1, 2, 5, 30]))
        replacement = draw(pieces | st.sampled_from([sample[:0], sample[start:end] * 2]))
        sample = sample[:start] + replacement + sample[end:]
    return sample


def places_in(sample):
    """Offsets that are spread evenly. `st.integers` would favour the start of a long sample."""
    return st.integers(0, 2**32).map(lambda number: number * 7919 % (len(sample) + 1))


@st.composite
def in_pieces(draw, data):
    """The data, cut wherever a read might end."""
    cuts = sorted(draw(st.lists(places_in(data), max_size=4)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def joined(pieces, most=12):
    """Texts made of a few of these pieces."""
    return st.lists(st.sampled_from(pieces), max_size=most).map(pieces[0][:0].join)
