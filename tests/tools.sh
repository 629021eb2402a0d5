# Sourced by tests/run and .ci/run: installs the test clients and the Python tools into a cache folder, once.
# Needs Python 3.11 or later, Java 17 and Maven.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/firesteel

# The checksum gives each version of the requirements its own environment.
venv=$cache/venv-$(cat tests/requirements.txt bench/requirements.txt | cksum | cut -d' ' -f1)
if [[ ! -f $venv/complete ]]; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt
  touch "$venv/complete"
fi
export PATH=$venv/bin:$PATH PYTHONDONTWRITEBYTECODE=1

hive_version=4.0.1
export HIVE_JDBC_4_JAR=$cache/jars/hive-jdbc-$hive_version-standalone.jar
if [[ ! -f $HIVE_JDBC_4_JAR ]]; then
  mvn --quiet --batch-mode dependency:copy -DoutputDirectory="$cache/jars" \
    -Dartifact=org.apache.hive:hive-jdbc:$hive_version:jar:standalone
fi
