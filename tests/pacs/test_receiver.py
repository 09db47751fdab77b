"""`jmriqa listen`, with DCMTK as the scanner."""

import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE

from jmriqa.cli import main
from jmriqa.pacs.receiver import MAX_ASSOCIATIONS
from tests.cohort.standin import logged, stack
from tests.io.builders import dicom, texture, write_dicom, write_stack

PATIENT = {
    "PatientName": "Quimby^Rosalind",
    "PatientID": "77310452",
    "PatientBirthDate": "19640229",
}


def series(folder, number, *scores, **elements):
    own = {"SeriesInstanceUID": f"1.2.3.{number}", "SeriesNumber": number}
    return write_stack(folder / str(number), stack(*scores), **own | elements)


def associate(listener, *contexts, title="SCANNER"):
    entity = AE(title)
    for context in contexts or [(uid.MRImageStorage, uid.ExplicitVRLittleEndian)]:
        entity.add_requested_context(*context)
    return entity.associate("127.0.0.1", listener.port, ae_title="JMRIQA")


def test_real_scans_get_the_results_that_they_get_in_a_folder(listen, run, shared, tmp_path, table):
    formats = shared / "data/formats"
    samples = {
        "-xe": ["vendor/siemens_classic_t2", "pairs/philips_classic/dicom", "vendor/ge_localizer"]
        + ["pairs/siemens_xa10_enhanced/dicom", "pairs/siemens_mosaic/dicom"],
        "-xb": ["vendor/ge_multiecho_knee"],
        "-xr": ["syntax/mosaic_same_image/4.dcm"],
        "-xs": ["syntax/mosaic_same_image/5.dcm"],
        "-xt": ["syntax/mosaic_same_image/7.dcm"],
        "-xv": ["syntax/mosaic_same_image/9.dcm"],
        "-xx": ["syntax/other/JPGExtended.dcm"],
        "-xd": ["syntax/other/image_dfl.dcm"],
    }
    listener = listen(module="jmriqa")
    assert run("echoscu", *listener.address).returncode == 0
    for syntax, names in samples.items():
        sent = listener.store(syntax, "+sd", *(formats / name for name in names))
        assert sent.returncode == 0, sent.stderr
    received = listener.finish()

    paths = [str(formats / name) for names in samples.values() for name in names]
    assert main(["score", *paths, "--out", str(tmp_path / "folder")]) == 0

    def results(rows):
        return sorted([row[key] for key in row if key not in ("path", "series")] for row in rows)

    assert results(received) == results(table(tmp_path / "folder/scores.csv"))
    assert sum(row["status"] == "ok" for row in received) >= 10


def test_a_series_has_one_row_however_it_comes(listen, tmp_path, until, table, log):
    listener = listen("--settle", 4)
    assert logged(log, "warm")
    files = series(tmp_path, 1, 2, 2, 2, 2, 2, SeriesDescription="t2 Quimby 77310452", **PATIENT)
    for file in files[:3]:
        listener.store(file)
    until(lambda: listener.verdicts)
    until(lambda: [row["slices"] for row in table(listener.out / "scores.csv")] == ["3"])
    listener.store(*files[3:])
    until(lambda: len(listener.verdicts) == 2)
    assert listener.store(*files).returncode == 0

    [row] = listener.finish()
    assert (row["slices"], row["score"], row["verdict"]) == ("5", "2.0", "review")
    assert len(logged(log, "assess")) == len(listener.verdicts) == 2
    assert row["series"] in listener.verdicts[1] and "a low score of 2.0" in listener.verdicts[1]
    shown = listener.log + (listener.out / "report.html").read_text()
    assert "a low score" in shown and not any(word in shown for word in ("Quimby", "77310452"))


def test_a_release_ends_a_series_that_came_in_one_association(listen, tmp_path, until):
    listener = listen("--settle", 3600)
    for file in series(tmp_path, 1, 3, 3):
        listener.store(file)
    listener.store(*series(tmp_path, 2, 4, 4))
    until(lambda: listener.verdicts)
    assert ["score 4.00" in line for line in listener.verdicts] == [True]


def test_the_verdict_in_the_log_counts_the_peers(listen, tmp_path, until):
    listener, protocol = listen(), {"SeriesDescription": "t2", "Manufacturer": "GE"}
    usual = [series(tmp_path, n, 3, 3, RepetitionTime=3000, **protocol) for n in range(1, 13)]
    listener.store(*(file for files in usual for file in files))
    until(lambda: len(listener.verdicts) == 12)
    listener.store(*series(tmp_path, 13, 3, 3, RepetitionTime=900, **protocol))
    [odd] = [row for row in listener.finish() if row["verdict"] == "review"]
    assert odd["findings"].startswith("TR of 900") and odd["findings"] in listener.verdicts[-1]


def test_three_senders_and_two_kills_leave_one_row_for_each_series(
    listen, tmp_path, until, free_port, gate, log
):
    port = free_port()
    listener = listen(port=port)
    # The first series of each sender is stuck in scoring when the first kill comes.
    sets = {n: series(tmp_path, n, *[5 if n < 4 else 3] * 6) for n in range(1, 19)}

    def send(numbers, together):
        for files in map(sets.get, numbers):
            while files:  # Like a scanner, it repeats only what was not acknowledged.
                done = listener.store(*files[:together]).stderr.count("Response (Success)")
                files = files[done:]
                time.sleep(0.05 * (not done))

    def received():
        return len(list(listener.out.glob("received/*/*.dcm")))

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(send, range(n, 19, 3), (1, 4, 6)[n - 1]) for n in (1, 2, 3)]
        for moment in (lambda: logged(log, "wait"), lambda: received() > 80):
            until(moment)
            listener.process.kill()
            listener.process.wait()
            gate.unlink(missing_ok=True)
            listener = listen(port=port)
        for sender in senders:
            sender.result()
    rows = listener.finish()
    assert sorted((int(row["number"]), row["slices"]) for row in rows) == [(n, "6") for n in sets]
    assert received() == 108

    scored = len(logged(log, "assess"))
    assert listen().finish() == rows and len(logged(log, "assess")) == scored


@pytest.mark.filterwarnings("ignore")
def test_odd_and_bad_objects_stop_nothing_and_choose_no_path(listen, tmp_path):
    listener = listen()
    with socket.create_connection(("127.0.0.1", listener.port)) as stray:
        stray.sendall(b"GET / HTTP/1.0\r\n\r\n")
    private = "1.3.12.2.1107.5.9.1"
    classes = uid.MRImageStorage, uid.CTImageStorage, private
    association = associate(listener, *((one, uid.ExplicitVRLittleEndian) for one in classes))
    odd = {"SOPInstanceUID": "../../Quimby", "SeriesInstanceUID": "../..", "StudyInstanceUID": "/x"}
    objects = [
        dicom(pixels, InstanceNumber=at + 1, ImagePositionPatient=[0, 0, at], **odd)
        for at, pixels in enumerate([*stack(3, 3, 3)])
    ]
    objects += [
        dicom(stack(4)[0], **odd),  # the first image again, corrected
        dicom(texture(), SeriesNumber=2, SOPClassUID=uid.CTImageStorage, Modality="CT"),
        dicom(texture(), SeriesNumber=3, SOPClassUID=private, Modality="OT"),
        dicom(texture(), SeriesNumber=4, Rows=400),
        dicom(stack(3)[0], SeriesNumber=5, SeriesInstanceUID=None),
    ]
    assert [association.send_c_store(one).Status for one in objects] == [0] * 8
    nested = dicom(texture(), SeriesNumber=6)
    inner = nested
    for _ in range(40):
        inner.SharedFunctionalGroupsSequence = [pydicom.Dataset()]
        inner = inner.SharedFunctionalGroupsSequence[0]
    assert association.send_c_store(nested).Status == 0xC000
    association.release()

    rows = {row["number"]: (row["status"], row["score"][:3]) for row in listener.finish()}
    skipped = ("skipped", "")
    assert rows == {
        "1": ("ok", "3.3"),
        "2": skipped,
        "3": skipped,
        "4": ("error", ""),
        "5": ("ok", "3.0"),
    }
    assert len(list(listener.out.glob("received/*/.replaced/*"))) == 1
    assert "Quimby" not in listener.log + str(list(tmp_path.rglob("*")))


def test_the_syntax_that_is_accepted_is_readable_and_lossless(listen):
    offers = [
        ([uid.MPEG2MPML, uid.JPEG2000, uid.JPEGLSLossless, uid.RLELossless], uid.JPEGLSLossless),
        ([uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian], uid.ExplicitVRLittleEndian),
        ([uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian], uid.ImplicitVRLittleEndian),
        ([uid.HTJ2KLossless], uid.HTJ2KLossless),
    ]
    association = associate(listen(), *((uid.MRImageStorage, offer) for offer, _ in offers))
    accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
    association.release()
    assert accepted == [expected for _, expected in offers]


def test_the_limits_refuse_and_the_service_goes_on(listen, tmp_path, run, until):
    listener = listen("--max-size", 0.1)
    assert listener.store(write_dicom(tmp_path / "large", texture(400, 400))).returncode
    assert "--max-size" in listener.log

    held = [associate(listener) for _ in range(MAX_ASSOCIATIONS)]
    assert "Local Limit Exceeded" in run("echoscu", *listener.address).stderr
    for association in held:
        association.release()
    until(lambda: listener.store(*series(tmp_path, 1, *[3] * 20)).returncode == 0)
    assert [row["slices"] for row in listener.finish()] == ["20"]


def test_a_nearly_full_disk_is_refused_with_the_standard_status(listen, tmp_path):
    listener = listen("--min-free", shutil.disk_usage(tmp_path).total / 1e6)
    assert "Refused: OutOfResources" in listener.store(*series(tmp_path, 1, 3)).stderr
    assert "nearly full" in listener.log and listener.finish() == []


def test_only_the_allowed_senders_are_answered(listen, run):
    listener = listen("--allow", "MR1@127.0.0.1", "--allow", "127.0.0.2")
    assert run("echoscu", "-aet", "MR1", *listener.address).returncode == 0
    assert "Calling AE Title" in run("echoscu", "-aet", "MR2", *listener.address).stderr
    other = run("echoscu", "-aet", "MR1", "-aec", "PACS", "127.0.0.1", listener.port)
    assert "Called AE Title" in other.stderr and listener.log.count("Refused") == 2
    listener.finish()
    assert run("echoscu", *listen("--allow", "127.0.0.2").address).returncode
    assert "Refused 127.0.0.1" in listener.log


def test_old_files_go_and_their_rows_stay(listen, tmp_path, until, score):
    listener = listen()
    listener.store(*series(tmp_path, 1, 3, 3), *series(tmp_path, 2, 4, 4))
    assert "in use by another run" in score(tmp_path / "1", "--out", listener.out).err
    rows = listener.finish()
    (listener.out / "received/my notes").mkdir()
    for folder in (rows[0]["path"], listener.out / "received/my notes"):
        os.utime(folder, (0, time.time() - 3 * 86400))
    listener = listen("--keep-days", 2)
    until(lambda: "Deleted the files of 1 " in listener.log)
    assert listener.finish() == rows
    left = {str(folder) for folder in listener.out.glob("received/[!.]*")}
    assert left == {rows[1]["path"], str(listener.out / "received/my notes")}


@pytest.mark.parametrize(
    "options, words",
    [
        ("--bind 0.0.0.0", "--allow"),
        ("--allow scanner", "IP address"),
        ("--send-to 127.0.0.1:104", "AE@HOST:PORT"),
        ("--ae-title A_VERY_LONG_AE_TITLE", "no AE title"),
        ("--tls-ca ca.pem", "--tls-cert"),
        ("--tls-cert missing.pem", "TLS files"),
        ("--port {taken}", "cannot listen"),
    ],
)
def test_bad_options_are_named_before_anything_is_written(tmp_path, capsys, options, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = options.format(taken=taken.getsockname()[1]).split()
        assert main(["listen", "--out", str(tmp_path / "qc"), *options]) == 2
    assert words in capsys.readouterr().err and not (tmp_path / "qc").exists()


def test_the_network_reads_slices_before_their_series_is_due(listen, tmp_path, until, log):
    listener = listen("--settle", 600)
    for file in series(tmp_path, 1, *[3] * 17):
        listener.store(file)
    until(lambda: len(logged(log, "ahead")) == 2)
    assert log.read_text().count("ahead:8 ") == 2  # in whole batches, however slowly they come
    assert not listener.verdicts
