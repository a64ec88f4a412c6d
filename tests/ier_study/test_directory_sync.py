from ier_core.system.latch import PAUSE_FILE
from ier_study.sweep.directory_sync import SyncedDirectory, is_outdated, sync_directory


class RecordingDirectory(SyncedDirectory):
    def commit_transfer(self, staged_names, deleted_names):
        self.committed_names = staged_names
        super().commit_transfer(staged_names, deleted_names)


def read_all_files(directory):
    return {name: directory.read_file(name) for name in directory.list_files()}


def test_sync_copies_new_rewritten_and_deleted_files_and_commits_the_status_last(tmp_path):
    source = SyncedDirectory(tmp_path / "source")
    destination = RecordingDirectory(tmp_path / "destination")
    synced = {}
    for changes in [
        {"status.json": "running", "eval.csv": "1\n2\n", "checkpoint/manifest-1.npz": "1"},
        {PAUSE_FILE: "20 faults in a row.", "checkpoint/new/eval.journal": "1"},
        {PAUSE_FILE: None, "eval.csv": "3\n", "status.json": "finished"},
    ]:
        for name, text in changes.items():
            path = source.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text) if text else path.unlink()
        assert is_outdated(synced, source.list_files())
        synced = sync_directory(source, destination, synced)
        assert not is_outdated(synced, source.list_files())
        assert read_all_files(destination) == read_all_files(source)
        assert destination.committed_names[-1] == "status.json"
