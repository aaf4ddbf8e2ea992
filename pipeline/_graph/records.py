from .._plan.piece import Piece
from .._plan.planner import Planner
from .._runtime.records import Records
from .._runtime.structure import LEAF
from .._spec import Spec, TensorSpec
from .node import Node, Unary

_ONE_STRING = Spec(LEAF, (TensorSpec((), bytes),))


class TFRecords(Unary):
    def __init__(self, filenames: Node, longest: int) -> None:
        super().__init__(filenames)
        self.longest = longest

    def describe(self) -> str:
        return "TFRecordDataset"

    def spec(self) -> Spec:
        return _ONE_STRING

    def lower(self, plan: Planner) -> Piece:
        filenames, mode = plan.finish(self.source.lower(plan))
        records = Records(plan.run, self.label, filenames, _ONE_STRING.layout(), self.longest)
        records.lines = (plan.line(self.label, node=self),)
        return Piece(records, _ONE_STRING, mode)
