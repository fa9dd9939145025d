"""Any features with any scikit-learn classifier."""

from ml_collections import ConfigDict

from facejax.config import base_config


def get_config() -> ConfigDict:
    config = base_config("Feature classifier")
    config.input.height = config.input.width = 96
    config.input.border = "reflect"
    config.method.name = "features_classifier"
    config.method.features = "hog"  # or pixels, grey, equalised, lbp_sift, embedding
    config.method.cell_size = 8
    config.method.embedding = "resnet50_clip"  # a pretrained network, or the folder of an earlier run
    config.method.standardise = False
    config.method.components = 200  # kept by PCA; 0 is no PCA
    config.method.classifier = "LogisticRegression"
    config.method.settings = ""  # such as "{'class_weight': 'balanced'}"
    config.method.search = ""  # such as "{'C': [1, 10, 100]}" for SVC
    return config
