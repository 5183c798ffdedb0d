"""The interface of the package oarpy: a program for it runs by importing from `oartui.oarpy` instead."""

from oartui.oarpy import oarjob, oarresource, timeutils

__all__ = ["oarjob", "oarresource", "timeutils"]
