"""tf.data's orders in plain Python. The integration tests hold them to the real thing."""

from collections import deque
from itertools import count


def philox(key, stream):
    for number in count():
        a, b, c, d = number & 0xFFFFFFFF, number >> 32, stream & 0xFFFFFFFF, stream >> 32
        low, high = key & 0xFFFFFFFF, key >> 32
        for _ in range(10):
            first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
            a, b = second >> 32 ^ b ^ low, second & 0xFFFFFFFF
            c, d = first >> 32 ^ d ^ high, first & 0xFFFFFFFF
            low, high = (low + 0x9E3779B9) & 0xFFFFFFFF, (high + 0xBB67AE85) & 0xFFFFFFFF
        yield from (a, b, c, d)


def shuffle(items, size, seed, epoch=0):
    """An `epoch` of None is for reshuffle_each_iteration=False."""
    numbers = philox(87654321, seed)
    if epoch is not None:
        numbers = philox(*[next(numbers) for _ in range(2 * epoch + 2)][-2:])
    waiting, buffer, result = deque(items), [], []
    while waiting or buffer:
        while waiting and len(buffer) < size:
            buffer.append(waiting.popleft())
        chosen = next(numbers) % len(buffer)
        result.append(buffer[chosen])
        buffer[chosen] = buffer[0]
        del buffer[0]
    return result


def interleave(datasets, cycle, block):
    waiting, slots, result = deque(map(deque, datasets)), [None] * cycle, []
    while waiting or any(slot is not None for slot in slots):
        for i in range(cycle):
            if slots[i] is None and waiting:
                slots[i] = waiting.popleft()
            for _ in range(0 if slots[i] is None else block):
                if not slots[i]:
                    slots[i] = None
                    break
                result.append(slots[i].popleft())
    return result
