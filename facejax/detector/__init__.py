"""The shipped face detector and landmarks. MODEL_CARD.md gives their origin, licence and limits."""

from facejax.detector.faces import Faces
from facejax.detector.landmarks import clip_landmarks, dense_landmarks
from facejax.detector.pipeline import detect_faces, main_faces
from facejax.detector.search import DEFAULT_THRESHOLD

__all__ = ["DEFAULT_THRESHOLD", "Faces", "clip_landmarks", "dense_landmarks", "detect_faces", "main_faces"]
