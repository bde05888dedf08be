"""The commands on a language model. The text that they must print is the Generator's."""

import io
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import edgeflow as ef
from support.conversations import endless_model, tiny_model
from support.language_models import write_language_model

SAMPLING = {"max_tokens": 30, "temperature": 1.5, "top_k": 200, "top_p": 0.9, "min_p": 0.01}
SAMPLING |= {"repetition_penalty": 1.2, "seed": 3}
FLAGS = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in SAMPLING.items())


@pytest.fixture
def generator(edgeflow):
    Path("lm.eflow").write_bytes(tiny_model())
    return ef.Generator("lm.eflow", 1)


@pytest.fixture
def pipe(monkeypatch):
    def send(text):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode()), "ascii"))

    return send


def shown(text):
    controls = {*range(32), *range(127, 160)} - {ord("\t"), ord("\n")}
    return "".join(repr(c)[1:-1] if ord(c) in controls else c for c in text) + "\n"


def test_run_continues_a_text(edgeflow, generator, pipe):
    text = "".join(generator.generate("Once", **SAMPLING))
    assert edgeflow(f"run lm.eflow --text Once {FLAGS}").out == shown(text)
    pipe("Once")
    assert edgeflow(f"run lm.eflow --text - {FLAGS} --json").json == {
        "text": text,
        "ending": "max_tokens",
        "prompt_tokens": 4,
        "written_tokens": 30,
    }
    letter = next(c for c in text if c.isascii() and c.isalpha())
    stopped = edgeflow(f"run lm.eflow --text Once {FLAGS} --stop {letter} --json").json
    assert (stopped["text"], stopped["ending"]) == (text.partition(letter)[0], "stop_string")


def test_a_models_text_cannot_control_the_terminal(edgeflow, generator):
    seed = next(
        seed
        for seed in range(100)
        if {"\x1b", "\r"} <= set("".join(generator.generate("a", temperature=9, seed=seed)))
    )
    printed = edgeflow(f"run lm.eflow --text a --temperature 9 --seed {seed}").out
    assert "\\x1b" in printed and not {"\x1b", "\r"} & set(printed)


def test_each_piped_line_is_a_turn_of_the_chat(edgeflow, generator, pipe):
    messages, replies = [{"role": "system", "content": "Rhyme."}], []
    for line in ("Hello", "And then?"):
        messages.append({"role": "user", "content": line})
        replies.append("".join(generator.chat(messages, **SAMPLING)))
        messages.append({"role": "assistant", "content": replies[-1]})
    pipe("\ufeffHello\r\n\nAnd then?\n/reset\nHello")
    result = edgeflow(f"chat lm.eflow --system Rhyme. {FLAGS}")
    assert (result.out, result.err) == ("".join(map(shown, [*replies, replies[0]])), "")


def test_a_full_context_is_explained(edgeflow, generator, pipe):
    pipe("Hello\nMore\n")
    cut, refused = edgeflow("chat lm.eflow --context 40", status=2).err.split("error: ")
    assert "the context of 40 tokens is full" in cut
    assert "40" in refused and "/reset" in refused
    assert "is full" in edgeflow("run lm.eflow --text Hello --context 9").err


def test_ctrl_c_stops_the_reply_and_not_the_chat(tmp_path):
    (tmp_path / "lm.eflow").write_bytes(endless_model())
    ours, theirs = pty.openpty()

    def read_until(is_done):
        seen = b""
        while not is_done(seen):
            assert select.select([ours], [], [], 60)[0], seen[-200:]
            seen += os.read(ours, 4096)

    command = [sys.executable, "-m", "edgeflow.cli", "chat", "lm.eflow", "--context", "200000"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen([*command, "--threads", "1"], cwd=tmp_path, **streams) as chat:
        try:
            read_until(lambda seen: b"\n> " in seen)
            for _ in range(2):
                os.write(ours, b"Hello\n")
                read_until(lambda seen: len(seen) > 100)
                chat.send_signal(signal.SIGINT)
                read_until(lambda seen: b"\n> " in seen.partition(b"(stopped)")[2])
            os.write(ours, b"\x04")
            assert chat.wait(60) == 0
        finally:
            chat.kill()
            os.close(ours)
            os.close(theirs)


def test_bench_gives_tokens_a_second_within_the_context(edgeflow, generator):
    result = edgeflow("bench lm.eflow --seconds 0 --json").json
    rates = [result[name] for name in ("reading", "writing", "writing_deep")]
    assert [(x["tokens"], x["after_tokens"]) for x in rates] == [(512, 0), (64, 0), (64, 448)]
    assert all(rate["tokens_per_second"] > 0 for rate in rates)
    assert "tokens a second" in edgeflow("bench lm.eflow --seconds 0").out


def test_inspect_tells_a_language_model_from_others(edgeflow, generator):
    assert "a language model" in edgeflow("inspect lm.eflow").out
    assert edgeflow("inspect lm.eflow --json").json["language_model"] is True
    assert edgeflow("inspect cnn.eflow --json").json["language_model"] is False


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("chat cnn.eflow", "cnn.eflow is not a language model"),
        ("run cnn.eflow --text Hello", "cnn.eflow is not a language model"),
        ("run cnn.eflow x.npy --seed 1", "--seed does nothing without --text"),
        ("run lm.eflow", "lm.eflow is a language model: give it --text"),
        ("run lm.eflow x.npy --text Hello", "not both"),
        ("run lm.eflow --text Hello -o out.npz", "--output does nothing with --text"),
        ("chat lm.eflow --top-p 2", "top_p"),
        ("chat lm.eflow --context 513", "512"),
        ("bench lm.eflow --profile", "--profile does nothing with a language model"),
        ("embed lm.eflow", "lm.eflow is a language model"),
    ],
)
def test_a_mismatch_is_one_clear_error(edgeflow, generator, line, message):
    result = edgeflow(line, status=2)
    assert message in result.err and result.err.count("\n") == 1 and not result.out


@pytest.mark.parametrize("command", ["chat", "bench", "run --text Hello"])
def test_a_source_must_be_converted_first(edgeflow, command):
    write_language_model(Path(), "llama")
    for source in ("llama", "hf://owner/repository"):
        assert f"edgeflow convert {source} -o" in edgeflow(f"{command} {source}", status=2).err
