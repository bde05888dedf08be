"""The steps from sound to a network's input, and from its results to a transcript."""

from edgeflow_converter.pipelines.speech.audio import AudioSteps
from edgeflow_converter.pipelines.speech.ctc import Ctc, ctc_steps
from edgeflow_converter.pipelines.speech.log_mel import LogMel
from edgeflow_converter.pipelines.speech.whisper import WhisperFeatures, WhisperLoop

__all__ = ["AudioSteps", "Ctc", "LogMel", "WhisperFeatures", "WhisperLoop", "ctc_steps"]
