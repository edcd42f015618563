// Runs before each file of the suite, in the project that a cell installed.
import axios from "axios";
import { drivers } from "../support/clients.js";

const fetchDriver = drivers.findIndex(({ name }) => name === "axios (fetch)");
const hasFetchAdapter = Number(axios.VERSION.split(".")[1]) >= 7;
if (fetchDriver >= 0 && !hasFetchAdapter) drivers.splice(fetchDriver, 1);
