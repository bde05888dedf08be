"""The runtime in a process of its own, since EDGEFLOW_ISA is read once. A crash fails one test."""

import os
import pickle
import subprocess
import sys


class Worker:
    def __init__(self, instruction_set):
        self.instruction_set = instruction_set
        self.process = None

    def run(self, model, feeds, threads):
        """The outputs for each signature in `feeds`, or the message of the error that it raised."""
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(
                [sys.executable, __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"EDGEFLOW_ISA": self.instruction_set},
            )
        pickle.dump((model, feeds, threads), self.process.stdin)
        self.process.stdin.flush()
        results = {}
        for name in feeds:
            try:
                results[name] = pickle.load(self.process.stdout)
            except EOFError:
                status = self.process.wait()
                raise AssertionError(
                    f"{self.instruction_set} died with {status} on {name}"
                ) from None
        return results

    def close(self):
        if self.process:
            self.process.communicate()


def serve():
    from edgeflow_runtime import Error, Interpreter

    while sys.stdin.buffer.peek():
        model, feeds, threads = pickle.load(sys.stdin.buffer)
        interpreter = Interpreter(model, threads=threads)
        for name, inputs in feeds.items():
            try:
                result = list(interpreter.run(inputs, signature=name).values())
            except Error as error:
                result = str(error)
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
