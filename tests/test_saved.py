import numpy as np
import pandas as pd
import pytest
from saved_fits import FOLDER, predictions

import bayeseco as be


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.nc")), ids=lambda file: file.stem)
def test_a_file_from_an_earlier_release_opens_and_predicts_the_same(file):
    result = be.load(file)
    np.testing.assert_allclose(predictions(result), pd.read_csv(file.with_suffix(".csv")), rtol=1e-9)
    assert result.summary()["mean"].notna().all()
    assert "<table" in result._repr_html_()
