"""What the optimiser did to one program."""

from dataclasses import dataclass


@dataclass
class Report:
    #: For each parser that was pruned, how many features it kept, and how many it had.
    pruned_parsers: tuple[tuple[int, int], ...] = ()
    decodes_only_crop: bool = False
    resizes_only_crop: bool = False
    pads_only_crop: bool = False
    vectorizes_loop: bool = False
    #: The names of the loops that are fused with one another to give an array.
    fused_loops: tuple[tuple[str, ...], ...] = ()
    #: The functions of other libraries that it calls for each row.
    library_calls: tuple[str, ...] = ()

    def notes(self) -> tuple[str, ...]:
        """As `explain()` prints it. Only the longest fusion group is named."""
        longest = max(self.fused_loops, key=lambda names: len(", ".join(names)), default=())
        return (
            *(f"parses {kept} of {total} features" for kept, total in self.pruned_parsers),
            *["decodes only the crop"] * self.decodes_only_crop,
            *["resizes only the crop"] * self.resizes_only_crop,
            *["pads only the crop"] * self.pads_only_crop,
            *["vectorises a loop"] * self.vectorizes_loop,
            *[f"calls {', '.join(self.library_calls)}"] * bool(self.library_calls),
            *[f"fuses {', '.join(longest)}"] * (len(longest) > 1),
        )
