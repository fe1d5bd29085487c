"""Files as they arrive: saved again by an editor, cut short, or altered."""

import contextlib
import re

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

import ensemblekit as ek
from tests.plugins.importers import tables

X, Y = tables.matrix()


@pytest.fixture(scope="module", params=["xgboost", "lightgbm"])
def text(request):
    if request.param == "xgboost":
        data = xgb.DMatrix(X, Y, feature_types=[*"qqqc"], enable_categorical=True)
        return xgb.train({"max_depth": 2, "nthread": 1}, data, 2).save_raw("json").decode()
    parameters = {"num_leaves": 4, "verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    return lgb.train(parameters, lgb.Dataset(X, Y, categorical_feature=[3]), 2).model_to_string()


def load(text, folder, encoding="utf-8"):
    (folder / "model").write_bytes(text.encode(encoding))
    return ek.import_model(folder / "model")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_text_gives_the_same_model(text, encoding, tmp_path):
    found = load(text.replace("\n", "\r\n"), tmp_path, encoding).predict(X)
    assert np.array_equal(found, load(text, tmp_path).predict(X))


def test_a_file_that_is_cut_short_is_refused(text, tmp_path):
    for share in np.linspace(0.05, 0.95, 10):
        with pytest.raises(ek.ModelFileError, match=r"cannot import .*model: it is damaged"):
            load(text[: int(len(text) * share)], tmp_path)


@pytest.mark.filterwarnings("ignore")
def test_any_altered_number_gives_an_error_or_a_model_that_works(text, tmp_path):
    numbers = re.finditer(r"-?\d[\d.Ee-]*", text.partition("feature_importances")[0])
    for number in [*numbers][::3]:
        for new in ("0", "-3", "2000000000", ""):
            altered = text[: number.start()] + new + text[number.end() :]
            with contextlib.suppress(ek.ModelFileError, ek.DataError):
                assert np.isfinite(load(altered, tmp_path).explain(X[:2]).values).all()


def test_other_files_are_refused(tmp_path):
    with pytest.raises(ek.ModelFileError, match="No such file"):
        ek.import_model(tmp_path / "absent")
    for content in ("", "a,b\n1,2\n", '{"name": "tree", "tree_info": []}'):
        with pytest.raises(ek.ModelFileError, match="no known format; give LightGBM text"):
            load(content, tmp_path)


def test_an_imported_model_cannot_be_fitted_again(text, tmp_path):
    with pytest.raises(ek.SpecError, match="only records where a model came from"):
        ek.fit(load(text, tmp_path).learner, X, Y)


def test_the_loss_for_proportions_fits_their_mean():
    shares, learner = np.repeat([0.1, 0.3, 0.9], 50), {"type": "xgb", "loss": "proportion"}
    model = ek.fit(learner, np.repeat([[0], [0], [1]], 50, axis=0), shares)
    np.testing.assert_allclose(model.predict([[0], [1]]), [0.2, 0.9], atol=0.01)
