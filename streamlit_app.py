"""`streamlit run streamlit_app.py` opens the synthetic sample, or the store in $BENCHLENS_STORE."""

import streamlit as st

from benchlens.server.app import SHELL, lifespan, routes

app = st.App(SHELL, routes=routes(), lifespan=lifespan)
