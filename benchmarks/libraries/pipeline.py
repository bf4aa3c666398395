"""A scikit-learn pipeline under a grid search, and a few other estimators."""

import numpy as np
from sklearn import cluster, datasets, decomposition, ensemble, impute, linear_model, neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

x, y = datasets.make_classification(400, 12, random_state=0)
holes = np.where(np.random.default_rng(0).random(x.shape) < 0.05, np.nan, x)
pipeline = make_pipeline(
    impute.SimpleImputer(), StandardScaler(), decomposition.PCA(), linear_model.LogisticRegression()
)
search = GridSearchCV(pipeline, {"pca__n_components": [3, 6, 9]}, cv=4).fit(holes, y)
print(search.best_params_, search.score(holes, y))
for estimator in (
    ensemble.RandomForestClassifier(20, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=20, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=10, random_state=0),
    neural_network.MLPClassifier(max_iter=40, early_stopping=True, random_state=0),
    linear_model.Ridge(),
    linear_model.LassoCV(),
    linear_model.Lars(),
    cluster.KMeans(3, random_state=0),
):
    print(make_pipeline(MinMaxScaler(), estimator).fit(x, y).score(x, y))
print(decomposition.NMF(3, random_state=0).fit_transform(np.abs(x)).sum())
print(decomposition.FastICA(3, random_state=0).fit_transform(x).std())
